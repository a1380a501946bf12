#include "lifecycle/release.h"

#include "base/log.h"
#include "base/text.h"

namespace tarn {

Status release_source(const Lake& lake, const std::string& name) {
  std::vector<CrawlRecord> newest = TRY(lake.runs.unfinished(name));
  std::erase_if(newest, [](const CrawlRecord& crawl) { return crawl.status == CrawlStatus::kComplete; });
  if (const auto last = TRY(lake.runs.last_before(name, Timestamp::max()))) newest.push_back(*last);

  const auto pipeline = lake.project.pipeline(name);
  for (const CrawlRecord& crawl : newest) {
    const raw::Folder folder = lake.folder_of(crawl);
    if (pipeline && TRY(pipeline->source->release(folder))) continue;
    const std::string cleanup = folder.read_manifest().value_or(raw::Manifest()).cleanup;
    if (cleanup.empty()) continue;
    log::warn(
        "the file of {} no longer leads to the database that keeps its log for it. If that still runs, its "
        "disk "
        "will fill until this is run there: {}",
        name, printable(cleanup));
  }
  return {};
}

Result<std::unique_ptr<Lock>> lock_leader_of(const Lake& lake, const std::string& pipeline) {
  const std::string leader = lake.project.pipeline(pipeline).transform(&Pipeline::leader).value_or("");
  return leader.empty() ? nullptr : TRY(lake.lock_pipeline(leader, LockMode::kExclusive));
}

}  // namespace tarn
