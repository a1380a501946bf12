#include "scheduler/backfill.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/manual_runs.h"
#include "cli/output.h"
#include "cli/streams.h"

namespace tarn::cli {
namespace {

constexpr std::int64_t kMaxConcurrency = 64;

void list_crawls(const Arguments& arguments, const std::vector<Job>& jobs) {
  Json crawls = Json::array();
  for (const Job& job : jobs) {
    crawls.push_back({{"from", format_timestamp(job.slot.start)}, {"to", format_timestamp(job.slot.end)}});
  }
  print_listing(arguments, crawls, {"from", "to"}, "no slot is missing");
}

// On a terminal all the time, and in a log at each tenth.
void show_progress(const std::string& pipeline, const scheduler::BackfillResult& so_far, std::int64_t total,
                   Duration elapsed) {
  const std::int64_t ended = so_far.done + so_far.failed;
  const auto left = std::chrono::ceil<std::chrono::seconds>(elapsed / ended * (total - ended));
  const std::string line =
      fmt::format("{}: {} of {}, {}, about {} left", pipeline, with_commas(ended), count_of(total, "crawl"),
                  count_of(so_far.rows, "row"), format_duration(left));
  if (ended < total && ended * 10 / total != (ended - 1) * 10 / total) log::info("{}", line);
  log::progress(line);
}

// `summary` is what --json prints.
Status run_jobs(const Arguments& arguments, const Lake& lake, const Pipeline& pipeline,
                const std::vector<Job>& jobs, std::int64_t at_once, Json& summary) {
  if (!jobs.empty()) TRY(within(pipeline.name, pipeline.source->check()));
  const Timestamp start = lake.clock.now();
  const std::int64_t total = std::ssize(jobs);
  const auto result = scheduler::run_backfill(
      lake, pipeline, jobs, pipeline.is_chain() ? 1 : at_once,
      [&](const auto& so_far) { show_progress(pipeline.name, so_far, total, lake.clock.now() - start); });
  log::progress("");

  if (arguments.has("--json")) {
    summary = {{"pipeline", pipeline.name},
               {"crawls", total},
               {"done", result.done},
               {"failed", result.failed},
               {"rows", result.rows}};
  } else if (total == 0) {
    fmt::print("{}: no slot is missing\n", pipeline.name);
  } else {
    fmt::print("{}: {} of {} done, {}\n", pipeline.name, with_commas(result.done), count_of(total, "crawl"),
               count_of(result.rows, "row"));
  }
  if (result.failed == 0) return result.outcome;
  return fail("{} failed; the same command again{} does only what is still missing",
              count_of(result.failed, "crawl"), arguments.has("--recrawl") ? ", without --recrawl," : "");
}

Status backfill(const Arguments& arguments) {
  const SlotRange range{*TRY(arguments.time("--from")), *TRY(arguments.time("--to"))};
  const Duration window = TRY(within("--window", parse_duration(arguments.text("--window", "0s"))));
  const std::int64_t at_once = TRY(arguments.count("--parallel", 2));
  if (at_once < 1 || at_once > kMaxConcurrency) {
    return fail(ErrorKind::kUsage, "--parallel is from 1 to {}", kMaxConcurrency);
  }
  Project project = TRY(arguments.project());
  const Pipeline pipeline = TRY(project.pipeline(arguments.text("PIPELINE")));
  const auto backends = TRY(Backends::open(std::move(project)));
  const Lake lake = TRY(arguments.on_branch(*backends));

  const std::vector<Job> jobs =
      TRY(scheduler::plan_backfill(lake, pipeline, range, window, arguments.has("--recrawl")));
  if (arguments.has("--dry-run")) return list_crawls(arguments, jobs), Status();
  ManualRuns runs(arguments, lake);
  Json summary;
  const Status outcome = runs.through_graph({pipeline.name}, range, [&](const Pipeline& /*same*/) {
    return run_jobs(arguments, lake, pipeline, jobs, at_once, summary);
  });
  if (summary.is_null()) return outcome;
  if (arguments.has("--downstream")) summary["downstream"] = runs.results();
  print_json(summary);
  return outcome;
}

}  // namespace

Command backfill_command() {
  return {"backfill",
          "Run the slots of a past range that are missing",
          "tarn backfill trades --from 2026-01-01 --to 2026-03-01 --window 7d",
          {argument("PIPELINE", "The name of a file in pipelines/"),
           argument("--from", "The first slot"),
           argument("--to", "The slot after the last"),
           {"--window", "Let one crawl cover neighbouring slots, up to this long"},
           {"--parallel", "How many crawls to run at once (default: 2)"},
           flag("--recrawl", "Fetch or compute the slots that are done too, and replace their rows"),
           downstream_flag(),
           branch_option(),
           flag("--dry-run", "Only list the crawls that it would make"),
           json_flag()},
          [](const Arguments& arguments) -> Status {
            // One refusal does for all of a database's tables.
            const auto file = TRY(arguments.project()).pipeline(arguments.text("PIPELINE"));
            if (file && file->is_leader() && (file->follows_log() || !arguments.has("--recrawl")))
              return backfill(arguments);
            return for_each_stream(arguments, backfill, [&](const Pipeline& pipeline) {
              return scheduler::check_can_backfill(pipeline) ||
                     (arguments.has("--recrawl") && (pipeline.is_incremental() || pipeline.is_by_slot()));
            });
          }};
}

}  // namespace tarn::cli
