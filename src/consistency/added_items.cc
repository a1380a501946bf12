#include "consistency/added_items.h"

#include <algorithm>
#include "base/hash.h"

namespace tarn {
namespace {

// Each manifest is read once for each list of items.
struct ItemsMemo {
  Ranges checked, lacking;

  static Result<ItemsMemo> of(const Json& json) {
    const Ranges checked = TRY(Ranges::parse(json.at(0).get<std::string>()));
    return ItemsMemo{checked, TRY(Ranges::parse(json.at(1).get<std::string>()))};
  }
};

Result<bool> can_be_extended(const Lake& lake, const Pipeline& pipeline, const CrawlRecord& crawl) {
  const raw::Folder folder = lake.folder_of(crawl);
  const auto manifest = folder.read_manifest();
  if (!manifest && !failed_with(manifest, ErrorKind::kTransient))
    return false;  // `tarn verify` tells of that
  if (!TRY(pipeline.source->lacks_items(TRY(auto(manifest))))) return false;
  return manifest->pages.empty() ||
         !failed_with(lake.store.stat(folder.uri_of(manifest->pages[0])), ErrorKind::kNotFound);
}

}  // namespace

bool backfills_items(const Pipeline& pipeline) {
  return !pipeline.source->listed_items.empty() && pipeline.is_by_slot() &&
         !(pipeline.table && pipeline.table->mode->keeps_last_crawl);
}

Result<std::vector<CrawlRecord>> crawls_lacking_items(const Lake& lake, const Pipeline& pipeline) {
  std::vector<CrawlRecord> crawls;
  const std::int64_t last = backfills_items(pipeline) ? TRY(lake.runs.last_number(pipeline.name)) : 0;
  if (last == 0) return crawls;
  const std::string name = "items:" + pipeline.name;
  const std::string question =
      Checksum::of(TRY(lake.pipelines().identity(pipeline.name)).id + pipeline.source->listed_items);
  const std::string known = TRY(lake.runs.value(name));
  ItemsMemo memo = known.starts_with(question) ? TRY(read_json(known.substr(question.size()), ItemsMemo::of))
                                               : ItemsMemo();

  Ranges all;
  all.add({1, last});
  if (const Ranges unchecked = all.without(memo.checked); !unchecked.empty()) {
    for (const Ranges::Range range : unchecked.ranges()) {
      for (const CrawlRecord& crawl :
           TRY(lake.runs.counting_numbered(pipeline.name, range.first, range.last))) {
        if (TRY(can_be_extended(lake, pipeline, crawl))) memo.lacking.add(crawl.number);
      }
    }
    const Status kept = lake.runs.set(name, question + dump(Json::array({all.text(), memo.lacking.text()})));
    if (!failed_with(kept, ErrorKind::kNoSpace)) TRY(kept);
  }
  for (const Ranges::Range range : memo.lacking.ranges())
    crawls.append_range(TRY(lake.runs.counting_numbered(pipeline.name, range.first, range.last)));
  std::ranges::sort(crawls, {}, &CrawlRecord::slot);
  return crawls;
}

}  // namespace tarn
