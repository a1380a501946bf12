#include "report/runs.h"
#include "base/text.h"
#include "cli/output.h"
#include "lifecycle/drop.h"
#include "report/run_detail.h"

namespace tarn::cli {
namespace {

Status show_run(const Arguments& arguments) {
  const Json run = TRY(report::run_detail(TRY(arguments.existing_lake())->lake(), arguments.text("--run")));
  if (arguments.has("--json")) return print_json(run), Status();
  print_listing(arguments, Json::array({run}),
                {"pipeline", "slot", "status", "pages", "bytes", "rows", "rejects", "raw"}, "");
  fmt::print("\n");
  print_listing(arguments, run["stages"], {"name", "state", "started_at", "ms"}, "");
  for (const Json& attempt : run["attempts"]) {
    fmt::print("\n");
    print_listing(arguments, attempt["log"], {"time", "level", "message"}, "an attempt logged nothing");
  }
  return {};
}

Status list_runs(const Arguments& arguments) {
  if (arguments.has("--run")) return show_run(arguments);
  const std::int64_t limit = TRY(
      arguments.count("--limit", arguments.has("--json") ? std::numeric_limits<std::int64_t>::max() : 50));
  const auto backends = TRY(arguments.existing_lake());
  const Lake lake = backends->lake();
  std::vector<std::string> names = lake.project.pipelines_of(arguments.text("PIPELINE"));
  if (arguments.has("PIPELINE")) names.append_range(TRY(retired_streams(lake, arguments.text("PIPELINE"))));
  std::vector<CrawlRecord> crawls;
  for (const std::string& name : names) crawls.append_range(TRY(lake.runs.recent(name, limit)));
  if (names.size() > 1) std::ranges::stable_sort(crawls, std::greater(), &CrawlRecord::slot);
  crawls.resize(std::min<std::size_t>(crawls.size(), limit));
  Json runs = TRY(report::runs(lake, crawls));
  for (Json& run : runs) {
    if (!arguments.has("--json") && run["error"].is_string()) {
      run["error"] = excerpt(run["error"].get<std::string>(), 100);
    }
  }
  if (runs.empty() && arguments.has("PIPELINE")) TRY(lake.project.pipeline(names[0]));
  print_listing(arguments, runs, {"pipeline", "slot", "run_id", "status", "pages", "bytes", "rows", "error"},
                "there are no runs yet");
  return {};
}

}  // namespace

Command runs_command() {
  return {"runs",
          "List crawls and how far each has come, newest slot first",
          "tarn runs trades --limit 10",
          {{"PIPELINE", "Default: all"},
           {"--limit", "At most this many (default: 50; with --json, all)"},
           {"--run", "Show one run, by its id, with its stages and its log"},
           json_flag()},
          list_runs};
}

}  // namespace tarn::cli
