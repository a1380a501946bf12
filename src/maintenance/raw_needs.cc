#include "maintenance/raw_needs.h"

#include <algorithm>
#include <ranges>

#include "consistency/added_items.h"
#include "consistency/settings_record.h"
#include "storage/local_store.h"

namespace tarn {

Result<RawNeeds> RawNeeds::of(const Lake& lake, const std::string& pipeline) {
  RawNeeds needs(lake);
  // While a recrawl is unfinished, the crawl before it may be the one that counts.
  for (const CrawlRecord& crawl : TRY(lake.runs.unfinished(pipeline))) needs.slots_.insert(crawl.slot);
  for (const std::string& name : TRY(lake.project.pipeline_names())) {
    const auto other = lake.project.pipeline(name);
    if (other && name == pipeline && other->table) TRY(needs.note_table(*other));
    if (other && name == pipeline) {
      for (const CrawlRecord& crawl : TRY(crawls_lacking_items(lake, *other)))
        needs.slots_.insert(crawl.slot);
    }
    if (other && other->parent() == pipeline) TRY(needs.note_child(*other, pipeline));
    if (other || name == pipeline) continue;
    const std::string file = TRY(lake.project.pipeline_file(name));
    if (const std::string text = TRY(lake.store.get(file_uri(lake.project.folder + "/" + file)));
        text.contains("for_each") &&
        (text.contains(pipeline) || file == TRY(lake.project.pipeline_file(pipeline)))) {
      return fail(ErrorKind::kUsage, "{} may need the pages of {}, and is broken: {}", name, pipeline,
                  other.error().message);
    }
  }
  return needs;
}

Status RawNeeds::note_table(const Pipeline& pipeline) {
  const auto table = TRY(lake_->catalog.find_table(kMainBranch, pipeline.table->name));
  loaded_ = TRY(LoadedRecord::of(lake_->runs, table));
  const std::string id = TRY(lake_->pipelines().identity(pipeline.name)).id;
  outdated_ = TRY(SettingsRecord::of(pipeline, id, table, *loaded_)).outdated();
  return {};
}

Status RawNeeds::note_child(const Pipeline& child, const std::string& parent) {
  const RunStore& runs = lake_->runs;
  std::vector<CrawlRecord> to_make = TRY(runs.unfinished(child.name));
  to_make.append_range(TRY(runs.behind_parent(child.name, parent)));
  for (const CrawlRecord& crawl : to_make) {
    slots_.insert(crawl.slot);
    if (!crawl.is_window) continue;
    for (const CrawlRecord& covered : TRY(runs.between(parent, crawl.slot, crawl.slot_end)))
      slots_.insert(covered.slot);
  }
  for (const Job& job : TRY(lake_->jobs.of_pipeline(child.name))) slots_.insert(job.slot.start);
  // A child that is run by hand, or for the first time, takes its parent's newest crawl.
  const auto newest = TRY(runs.last_before(parent, Timestamp::max()));
  Timestamp first = TRY(runs.first_slot(child.name)).value_or(Timestamp::max());
  first = std::min({first, newest ? newest->slot : first, child.start.value_or(first)});
  children_.push_back({child.name, first});
  return {};
}

Result<bool> RawNeeds::includes(std::span<const CrawlRecord> crawls) const {
  if (crawls.empty()) return false;
  const Timestamp slot = crawls[0].slot;
  if (slots_.contains(slot)) return true;
  const auto newest_first = std::views::reverse(crawls);
  const auto counts = std::ranges::find(newest_first, CrawlStatus::kComplete, &CrawlRecord::status);
  if (counts == newest_first.end()) return false;
  // As after a rollback, or a load on a branch.
  if (loaded_ && (!loaded_->contains(*counts) || outdated_.contains(counts->number))) return true;
  for (const Child& child : children_) {
    if (slot >= child.first_slot && TRY(lake_->runs.of_slot(child.name, slot)).empty() &&
        !TRY(lake_->runs.window_over(child.name, slot)))
      return true;
  }
  return false;
}

}  // namespace tarn
