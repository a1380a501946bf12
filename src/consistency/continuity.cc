#include "consistency/continuity.h"

#include <algorithm>

#include "table/system_table.h"

namespace tarn {

Status stop_at(const std::optional<Blocker>& blocker) {
  if (!blocker) return {};
  return fail(ErrorKind::kUsage, "{}, run `{}`", blocker->text, blocker->command);
}

std::optional<Blocker> pending_blocker(const PipelineIdentity& identity) {
  if (identity.pending.empty()) return std::nullopt;
  return Blocker{fmt::format("a command on {} was cut short. To finish it", identity.name), identity.pending};
}

Result<std::unique_ptr<Lock>> enter_pipeline(const Lake& lake, const Pipeline& pipeline) {
  auto lock = TRY(lake.lock_pipeline(pipeline.name, LockMode::kShared));
  const PipelineIdentity identity = TRY(lake.pipelines().identity(pipeline.name));
  TRY(stop_at(pending_blocker(identity)));
  if (identity.id != pipeline.name && !is_import(pipeline.name) &&
      TRY(lake.project.pipeline_file(pipeline.name)).empty()) {
    return fail(ErrorKind::kUsage, "{} has just been renamed; see `tarn status`", pipeline.name);
  }
  return lock;
}

Result<std::optional<Blocker>> name_blocker(const Lake& lake, const Pipeline& pipeline,
                                            const LoadedRecord& record) {
  const std::vector<std::string> ids = record.ids();
  if (ids.empty() || is_import(pipeline.name) ||
      std::ranges::contains(ids, TRY(lake.pipelines().identity(pipeline.name)).id)) {
    return std::nullopt;
  }
  const std::string table = pipeline.table->name.text();
  std::optional<Blocker> blocker;
  for (const std::string& id : ids) {
    const auto other = TRY(lake.pipelines().with_id(id));
    if (!other) {
      if (is_import(id)) continue;
      blocker = {fmt::format("{} has rows of a pipeline that was dropped, and {} could load them again. To "
                             "start the table over",
                             table, pipeline.name),
                 "tarn drop " + table};
      continue;
    }
    const std::string name = other->successor.empty() ? other->name : other->successor;
    if (name == pipeline.name) return std::nullopt;
    if (is_import(name)) continue;
    if (TRY(lake.project.is_retired(name))) {
      blocker = {
          fmt::format("{0} has the rows of {1}, whose file is gone, and {2} could load them again. If it is "
                      "another source, restore that file with `paused: true`, or remove those rows with "
                      "`tarn drop --pipeline {1}`. If it is the same under a new name",
                      table, name, pipeline.name),
          fmt::format("tarn rename {} {}", name, pipeline.name)};
      // Its leader has the position.
      if (!pipeline.leader().empty() && name.ends_with("." + pipeline.stream) &&
          TRY(lake.project.is_retired(name.substr(0, name.rfind('.')))))
        blocker->command =
            fmt::format("tarn rename {} {}", name.substr(0, name.rfind('.')), pipeline.leader());
    } else if (other->was_first_named(pipeline.name)) {
      blocker = {
          fmt::format("{0} was renamed to {1}, and would load its rows into {2} again. To delete its file",
                      pipeline.name, name, table),
          "rm " + TRY(lake.project.pipeline_file(pipeline.name))};
      if (pipeline.stream.empty()) continue;
      blocker = {fmt::format("{0} was renamed to {1}, and would load its rows into {2} again. Take the "
                             "stream out of its file, and then check with",
                             pipeline.name, name, table),
                 "tarn validate"};
    }
  }
  return blocker;
}

Result<std::vector<CrawlRecord>> unrecorded_crawls(const Lake& lake, const Pipeline& pipeline,
                                                   const LoadedRecord& record) {
  std::vector<CrawlRecord> missing;
  Ranges numbers;
  if (const std::int64_t last = TRY(lake.runs.last_number(pipeline.name)); last > 0) numbers.add({1, last});
  numbers = numbers.without(record.numbers(TRY(lake.pipelines().identity(pipeline.name)).id));
  for (const Ranges::Range range : numbers.ranges()) {
    missing.append_range(TRY(lake.runs.counting_numbered(pipeline.name, range.first, range.last)));
  }
  std::ranges::sort(missing, {}, &CrawlRecord::slot);
  return missing;
}

Result<std::vector<CrawlRecord>> missing_crawls(const Lake& lake, const Pipeline& pipeline,
                                                const LoadedRecord& record) {
  std::vector<CrawlRecord> missing = TRY(unrecorded_crawls(lake, pipeline, record));
  std::erase_if(missing, [](const CrawlRecord& crawl) { return !crawl.published; });
  if (!missing.empty() && pipeline.table->mode->keeps_last_crawl) {
    // Any other would leave no row.
    const Timestamp newest = TRY(lake.runs.last_finished(pipeline.name)).value_or(missing.back()).slot;
    std::erase_if(missing, [&](const CrawlRecord& crawl) { return crawl.slot < newest; });
  }
  return missing;
}

Result<std::optional<Blocker>> table_blocker(const Lake& lake, const Pipeline& pipeline, bool table_exists,
                                             const std::vector<CrawlRecord>& missing) {
  if (missing.empty() || is_import(pipeline.name)) return std::nullopt;
  const std::string named = pipeline.table->name.text();
  for (const Table& other : TRY(tables_holding(lake, {missing[0].pipeline_id}))) {
    const LoadedRecord record = TRY(LoadedRecord::of(lake.runs, other));
    if (other.name == pipeline.table->name ||
        std::ranges::none_of(missing, [&](const CrawlRecord& crawl) { return record.contains(crawl); })) {
      continue;
    }
    const std::string text = fmt::format(
        "{0} has loaded {1}, and its table.name is now {2}, which lacks those rows. To go on with {1}, "
        "set that name. To ",
        pipeline.name, other.name.text(), named);
    const std::string replay = "tarn replay " + pipeline.name;
    if (table_exists || !record.has_only(missing[0].pipeline_id)) {
      return Blocker{text + fmt::format("fill {} from raw", named), replay};
    }
    return Blocker{text + fmt::format("keep it and fill {} from raw, use `{}`. To rename it", named, replay),
                   fmt::format("tarn rename --table {} {}", other.name.text(), named)};
  }
  return std::nullopt;
}

Blocker lost_child_blocker(const Pipeline& pipeline, const TableName& child) {
  return {fmt::format("{} is gone, and a new one would lack the rows of earlier loads. To fill it from raw",
                      child.text()),
          "tarn replay " + pipeline.name};
}

std::optional<Blocker> settings_blocker(const Pipeline& pipeline, const SettingsRecord& settings) {
  if (!settings.forbids_loads()) return std::nullopt;
  std::string text = fmt::format("{} has changed since {} was loaded. To ", settings.edited_keys(),
                                 pipeline.table->name.text());
  if (!settings.forbids_keeping_rows())
    text += fmt::format("leave its rows as they are, use `tarn replay {} --keep-rows`. To ", pipeline.name);
  if (settings.forbids_replay()) {
    return Blocker{text + "read the source from scratch", fmt::format("tarn reset {} --yes", pipeline.name)};
  }
  return Blocker{text + "rebuild them", "tarn replay " + pipeline.name};
}

Result<std::vector<CrawlRecord>> crawls_before_reset(const Lake& lake, const Pipeline& pipeline,
                                                     const LoadedRecord& record) {
  std::vector<CrawlRecord> held;
  for (const PipelineIdentity& earlier : TRY(lake.pipelines().predecessors(pipeline.name))) {
    if (!record.numbers(earlier.id).empty()) held.append_range(TRY(lake.runs.numbered(earlier.name)));
  }
  return held;
}

Result<std::vector<Table>> tables_holding(const Lake& lake, const std::vector<std::string>& ids) {
  std::vector<Table> tables;
  for (const TableName& name : TRY(lake.catalog.list_tables(lake.branch))) {
    if (name == signals_table()) continue;
    auto table = lake.catalog.find_table(lake.branch, name);
    if (failed_with(table, ErrorKind::kTransient)) TRY(table);
    // Tarn has not written a table that it cannot read.
    const auto record = LoadedRecord::of(lake.runs, table.value_or(std::nullopt));
    if (record && std::ranges::any_of(ids, [&](const auto& id) { return !record->numbers(id).empty(); })) {
      tables.push_back(std::move(**table));
    }
  }
  return tables;
}

}  // namespace tarn
