#include "load/replay.h"
#include "base/text.h"
#include "cli/manual_runs.h"
#include "cli/output.h"
#include "cli/streams.h"
#include "run/signal.h"
#include "table/system_table.h"

namespace tarn::cli {
namespace {

Status replay_signals(const Arguments& arguments, const Lake& lake) {
  for (const char* option : {"--from", "--to", "--keep-rows", "--downstream", "--branch"}) {
    if (arguments.has(option)) return fail(ErrorKind::kUsage, "{} does not apply to the signals", option);
  }
  const std::int64_t rows = TRY(rebuild_signals(lake));
  if (arguments.has("--json")) {
    print_json({{"table", signals_table().text()}, {"crawls", rows}, {"rows", rows}, {"rejects", 0}});
  } else {
    fmt::print("{}: {} written again\n", signals_table().text(), count_of(rows, "row"));
  }
  return {};
}

Status replay_pipeline(const Arguments& arguments) {
  const SlotRange range{TRY(arguments.time("--from")).value_or(Timestamp::min()),
                        TRY(arguments.time("--to")).value_or(Timestamp::max())};
  const bool keeps_rows = arguments.has("--keep-rows");
  if (keeps_rows && range.is_bounded())
    return fail(ErrorKind::kUsage, "--keep-rows cannot go with --from or --to");
  const auto backends = TRY(arguments.existing_lake());
  const Lake lake = TRY(arguments.on_branch(*backends));
  if (const std::string name = arguments.text("PIPELINE");
      name == signals_table().text() && TRY(lake.project.pipeline_file(name)).empty()) {
    return replay_signals(arguments, lake);
  }
  const Pipeline pipeline = TRY(lake.project.pipeline(arguments.text("PIPELINE")));
  if (!pipeline.table) return fail(ErrorKind::kUsage, "{} has no `table` to rebuild", pipeline.name);
  const std::string table = pipeline.table->name.text();

  ManualRuns runs(arguments, lake);
  Json summary;
  // No slot is new, so what depends on it has only stale ones to make.
  const SlotRange no_slots{Timestamp(), Timestamp()};
  const Status outcome =
      runs.through_graph({pipeline.name}, no_slots, [&](const Pipeline& /*same*/) -> Status {
        LoadResult result;
        if (keeps_rows) TRY(keep_rows(lake, pipeline));
        if (!keeps_rows) result = TRY(replay(lake, pipeline, range));
        if (arguments.has("--json")) {
          summary = {{"table", table},
                     {"crawls", result.crawls},
                     {"rows", result.rows},
                     {"rejects", result.rejects}};
        } else if (keeps_rows) {
          fmt::print("{}: its rows stay, and the file's settings apply to later loads\n", table);
        } else {
          fmt::print("{}: {} and {} from {}\n", table, count_of(result.rows, "row"),
                     count_of(result.rejects, "reject"), count_of(result.crawls, "crawl"));
        }
        return {};
      });
  if (summary.is_null()) return outcome;
  if (arguments.has("--downstream")) summary["downstream"] = runs.results();
  print_json(summary);
  return outcome;
}

}  // namespace

Command replay_command() {
  return {"replay",
          "Rebuild a pipeline's rows from its raw pages, with no request",
          "tarn replay trades --from 2026-03-01 --to 2026-04-01",
          {argument("PIPELINE", "The name of a file in pipelines/, or scraper.signals"),
           {"--from", "The first slot"},
           {"--to", "The slot after the last"},
           flag("--keep-rows", "Rebuild nothing: let an edit of the file apply only to later loads"),
           downstream_flag(),
           branch_option(),
           json_flag()},
          [](const Arguments& arguments) {
            return for_each_stream(arguments, replay_pipeline,
                                   [](const Pipeline& pipeline) { return pipeline.table.has_value(); });
          }};
}

}  // namespace tarn::cli
