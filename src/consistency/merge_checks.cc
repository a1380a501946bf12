#include "consistency/merge_checks.h"

#include <algorithm>
#include <ranges>

#include "table/checks.h"
#include "table/loaded_record.h"

namespace tarn {
namespace {

// Those whose crawls the merge brings; or, if it only changes what the target has, the latest.
Result<std::vector<Slot>> slots_to_check(const Lake& lake, const Pipeline& pipeline, const Table& merged) {
  const LoadedRecord before =
      TRY(LoadedRecord::of(lake.runs, TRY(lake.catalog.find_table(lake.branch, merged.name))));
  const LoadedRecord after = TRY(LoadedRecord::of(lake.runs, merged));
  std::vector<Slot> brought;
  Slot latest = pipeline.slot_at(lake.clock.now());
  for (const CrawlRecord& crawl :
       TRY(lake.runs.complete_between(pipeline.name, Timestamp::min(), Timestamp::max()))) {
    if (!after.contains(crawl)) continue;
    latest = crawl.span();
    if (!before.contains(crawl)) brought.push_back(crawl.span());
  }
  return brought.empty() ? std::vector{latest} : brought;
}

Status check_merged(const Lake& lake, const Pipeline& pipeline, const std::vector<Table>& tables) {
  const TableSettings& settings = *pipeline.table;
  const Table& merged = *std::ranges::find(tables, settings.name, &Table::name);
  PendingSnapshot pending(lake.store, merged.metadata);
  TRY(check_merge_key(settings, pending));
  TRY(run_column_checks(settings, pending, {}));
  const std::vector<Slot> slots = TRY(slots_to_check(lake, pipeline, merged));
  TRY(run_sql_checks(lake, settings, tables, slots));
  for (const TableSettings* child : settings.descendants()) {
    const auto found = std::ranges::find(tables, child->name, &Table::name);
    if (found == tables.end()) continue;
    PendingSnapshot rows(lake.store, found->metadata);
    TRY(run_column_checks(*child, rows, {}));
    TRY(run_sql_checks(lake, *child, tables, slots));
  }
  return {};
}

Status check_all_merged(const Lake& target, const std::vector<Table>& tables) {
  // Failures show rows, and any client of the server may have written the manifests that name their files.
  const auto confined = target.table_store();
  const Lake lake = target.through(*confined, target.catalog);
  for (const Pipeline& pipeline : TRY(pipelines_that_check(lake, tables))) {
    TRY(within(fmt::format("{} as the merge would leave it", pipeline.table->name.text()),
               check_merged(lake, pipeline, tables)));
  }
  return {};
}

}  // namespace

Result<std::vector<Pipeline>> pipelines_that_check(const Lake& lake, const std::vector<Table>& tables) {
  std::vector<Pipeline> pipelines;
  for (const std::string& name : TRY(lake.project.pipeline_names())) {
    auto pipeline = lake.project.pipeline(name);
    if (!pipeline) {
      // A broken file stands in the way only of the tables that it has loaded.
      const std::string id = TRY(lake.pipelines().identity(name)).id;
      for (const Table& table : tables) {
        if (TRY(LoadedRecord::of(lake.runs, table)).numbers(id).empty()) continue;
        return fail("the checks of {} cannot be read: {}", table.name.text(), pipeline.error().message);
      }
    } else if (const auto& table = pipeline->table;
               table && (table->mode->has_unique_key || !table->checks.empty() || !table->children.empty()) &&
               std::ranges::contains(tables, table->name, &Table::name)) {
      pipelines.push_back(std::move(*pipeline));
    }
  }
  return pipelines;
}

Result<BranchChange> checked_merge(const Lake& lake, MergeRequest request) {
  const Lake target = lake.on(request.target);
  if (lake.builtin) {
    request.check = [&](const std::vector<Table>& tables) { return check_all_merged(target, tables); };
    return lake.history.merge(request);
  }

  // Nessie combines nothing: each table that it changes becomes the source's.
  const std::string hash = TRY(lake.history.hash_of(request.source));
  request.source = TRY(RefSpec::parse(request.source)).name;
  request.source += request.source.empty() ? hash : "@" + hash;
  MergeRequest trial = request;
  trial.dry_run = true;
  BranchChange foretold = TRY(lake.history.merge(trial));
  if (!foretold.clashes.empty()) return foretold;
  const Contents contents = TRY(lake.history.contents(request.source));
  const std::string source = TRY(lake.catalog.pin(request.source));
  std::vector<Table> tables;
  for (const Key& key : foretold.changed) {
    if (!contents.contains(key) || contents.at(key).kind != Content::Kind::kTable) continue;
    tables.push_back(TRY(lake.catalog.load_table(source, TableName::of(key))));
  }
  TRY(check_all_merged(target, tables));
  return request.dry_run ? foretold : lake.history.merge(request);
}

}  // namespace tarn
