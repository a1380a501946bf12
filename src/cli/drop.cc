#include "lifecycle/drop.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/streams.h"
#include "project/source_kinds.h"

namespace tarn::cli {
namespace {

Status drop_named_table(const Arguments& arguments, const Lake& lake) {
  const auto found = lake.catalog.load_named(lake.branch, arguments.text("TABLE"));
  const TableName table = failed_with(found, ErrorKind::kDamaged)
                              ? TRY(TableName::parse(arguments.text("TABLE")))
                              : TRY(found).name;
  // With history, a rollback undoes it.
  if (!TRY(lake.keeps_history())) {
    TRY(arguments.confirm("This catalog keeps no history. Drop it for good?", "nothing was dropped"));
  }
  TRY(drop_table(lake, table));
  for (const std::string& name : TRY(lake.project.pipeline_names())) {
    if (const auto pipeline = lake.project.pipeline(name);
        pipeline && pipeline->table && std::ranges::contains(pipeline->table->names(), table)) {
      log::info(
          "{0} still loads it: `tarn replay {0}` rebuilds it, and `tarn drop --pipeline {0}` removes its raw "
          "pages too",
          name);
    }
  }
  if (arguments.has("--json")) return print_json({{"table", table.text()}}), Status();
  fmt::print("{}: dropped\n", printable(table.text()));
  return {};
}

Status drop_named_pipeline(const Arguments& arguments, const Lake& lake) {
  const std::string name = arguments.text("--pipeline");
  const PipelineData all = TRY(data_of(lake, name));
  const PipelineIdentity identity = TRY(lake.pipelines().identity(name));
  if (all.crawls.empty() && identity.id == name && identity.pending.empty()) TRY(lake.project.pipeline(name));
  std::vector<std::string> tables;
  tables.reserve(all.tables.size());
  for (const TableName& table : all.tables) tables.push_back(table.text());
  log::info("{} has {}{}; its raw pages will be deleted for good", printable(name),
            count_of(std::ssize(all.crawls), "crawl"),
            tables.empty() ? "" : " and rows in " + join(tables, ", "));
  TRY(arguments.confirm("Drop it?", "nothing was dropped"));
  TRY(drop_pipeline(lake, name));
  if (const std::string file = is_pipeline_name(name) ? TRY(lake.project.pipeline_file(name)) : "";
      !file.empty()) {
    log::info("{} is still there, and starts over at its next run", file);
  }
  if (arguments.has("--json")) {
    return print_json({{"pipeline", name}, {"crawls", all.crawls.size()}, {"tables", tables}}), Status();
  }
  fmt::print("{}: dropped\n", printable(name));
  return {};
}

Status drop_one(const Arguments& arguments) {
  if (arguments.has("TABLE") == arguments.has("--pipeline")) {
    return fail(ErrorKind::kUsage, "name a TABLE, or else a --pipeline");
  }
  if (arguments.has("--pipeline") && arguments.has("--branch")) {
    return fail(ErrorKind::kUsage, "a pipeline belongs to no branch; --branch goes with a TABLE");
  }
  const auto backends = TRY(arguments.existing_lake());
  return (arguments.has("TABLE") ? drop_named_table : drop_named_pipeline)(
      arguments, TRY(arguments.on_branch(*backends)));
}

// Whether it has runs as a leader; its file may be gone.
Result<bool> has_led(const Lake& lake, const std::string& name) {
  if (TRY(lake.runs.recent(name, 1)).empty()) return false;
  if (const auto pipeline = lake.project.pipeline(name)) return pipeline->is_leader();
  const auto last = TRY(lake.runs.last_before(name, Timestamp::max()));
  const auto manifest =
      last ? lake.folder_of(*last).read_manifest().value_or(raw::Manifest()) : raw::Manifest();
  const SourceKind* kind = find_source_kind(manifest.source);
  return kind && kind->has_leaders && manifest.schema.empty();
}

// A file's name stands for its streams, also once it is deleted; unless it has runs from before it had any.
Status drop_all(const Arguments& arguments) {
  if (!arguments.has("--pipeline") || arguments.has("TABLE")) return drop_one(arguments);
  const std::string file = arguments.text("--pipeline");
  std::vector<std::string> names;
  bool leads = false;
  {
    const auto backends = TRY(arguments.existing_lake());
    const Lake lake = backends->lake();
    leads = TRY(has_led(lake, file));
    if (leads || TRY(lake.runs.recent(file, 1)).empty()) {
      names = lake.project.pipelines_of(file);
      std::erase(names, file);
      names.append_range(TRY(retired_streams(lake, file)));
    }
  }
  if (names.empty()) return drop_one(arguments);
  if (!leads) return for_each_name(arguments, "--pipeline", names, drop_one);

  log::info("{} has {}, whose rows and raw pages will be deleted for good", printable(file), some_of(names));
  TRY(arguments.confirm("Drop them all?", "nothing was dropped"));
  // The leader first: if its source cannot be told, all stays as it is.
  TRY(drop_pipeline(TRY(arguments.existing_lake())->lake(), file));
  Arguments confirmed = arguments;
  confirmed.values["--yes"];
  return for_each_name(confirmed, "--pipeline", names, drop_one);
}

}  // namespace

Command drop_command() {
  return {"drop",
          "Drop a table, or all that a pipeline has in the lake",
          "tarn drop market.trades",
          {{"TABLE", "The table, which goes in a commit"},
           {.name = "--pipeline", .help = "Delete its rows, state and raw pages", .placeholder = "PIPELINE"},
           {"--branch", "The branch on which to drop a table (default: main)"},
           yes_flag(),
           json_flag()},
          drop_all};
}

}  // namespace tarn::cli
