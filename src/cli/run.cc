#include "base/log.h"
#include "cli/manual_runs.h"
#include "cli/output.h"
#include "run/discovery.h"

namespace tarn::cli {
namespace {

const std::vector<std::string>& stage_names() {
  static const std::vector<std::string> names{"crawl", "signal", "load"};
  return names;
}

Result<RunRequest> read_request(const Arguments& arguments) {
  RunRequest request{TRY(arguments.time("--slot")),
                     arguments.choice<Stage>("--stage", stage_names()),
                     arguments.has("--recrawl"),
                     arguments.has("--force"),
                     nullptr,
                     TRY(arguments.time("--until"))};
  request.no_wait = arguments.has("--no-wait");
  request.job = arguments.text("--job");
  if (arguments.has("--timeout")) {
    const auto timeout = parse_duration(arguments.text("--timeout"));
    if (!timeout) return fail(ErrorKind::kUsage, "--timeout: {}", timeout.error().message);
    request.timeout = *timeout;
  }
  for (const char* other : {"--slot", "--until", "--recrawl", "--no-wait"}) {
    if (arguments.has("--job") && arguments.has(other)) {
      return fail(ErrorKind::kUsage, "--job cannot go with {}", other);
    }
  }
  if (request.recrawl && request.only.value_or(Stage::kCrawl) != Stage::kCrawl) {
    return fail(ErrorKind::kUsage, "--recrawl makes a new crawl, so it cannot go with --stage {}",
                arguments.text("--stage"));
  }
  for (const char* other : {"--slot", "--until", "--recrawl", "--force", "--stage", "--no-wait", "--job"}) {
    if (arguments.has("--stale") && arguments.has(other)) {
      return fail(ErrorKind::kUsage, "--stale chooses the slots itself, so it cannot go with {}", other);
    }
  }
  for (const char* other : {"--stage", "--no-wait"}) {
    if (arguments.has("--downstream") && arguments.has(other)) {
      return fail(ErrorKind::kUsage, "--downstream needs whole runs, so it cannot go with {}", other);
    }
  }
  return request;
}

// Sources that name their own streams are asked first. If one fails, the streams that it had are still run,
// and so each records its own failure.
Result<std::set<std::string>> names_to_run(const Arguments& arguments, const Lake& lake,
                                           const RunRequest& request, Failures& failures) {
  std::set<std::string> asked(std::from_range, arguments.all("PIPELINE"));
  for (const std::string& name :
       arguments.has("--all") ? TRY(lake.project.pipeline_names()) : std::vector<std::string>()) {
    const auto source = lake.project.discoverer(name).value_or(std::nullopt);
    if (!source || !TRY(lake.jobs.is_paused(name, source->pipeline.paused)))
      asked.insert(source ? source->pipeline.name : name);
  }
  const bool crawls = request.only.value_or(Stage::kCrawl) == Stage::kCrawl && !arguments.has("--stale");
  std::set<std::string> names;
  for (const std::string& name : asked) {
    const Discover when = lake.project.is_stream(name).value_or(true) ? Discover::kIfDue : Discover::kNow;
    const Status found =
        crawls && lake.project.discoverer(name) ? discover_streams(lake, name, when) : Status();
    const bool is_known = found || TRY(lake.project.discoverer(name)).transform([](const auto& one) {
      return one.last != nullptr;
    }) == true;
    if (asked.size() == 1 && !is_known) TRY(found);
    failures.add(name, found);
    if (is_known) names.insert_range(lake.project.pipelines_of(name));
  }
  return names;
}

Status run_pipelines(const Arguments& arguments) {
  const RunRequest request = TRY(read_request(arguments));
  const bool takes_all = arguments.has("--all");
  if (takes_all == arguments.has("PIPELINE"))
    return fail(ErrorKind::kUsage, "name a PIPELINE, or else give --all");
  Project project = TRY(arguments.project());
  // Before a lake is made for it. In a file of streams, one that is broken does not stop the others.
  for (const std::string& name : arguments.all("PIPELINE")) {
    if (project.pipelines_of(name) == std::vector{name} && !TRY(project.discoverer(name)))
      TRY(project.pipeline(name));
  }

  const auto backends = TRY(Backends::open(std::move(project)));
  const Lake lake = TRY(arguments.on_branch(*backends));
  Failures failures;
  const std::set<std::string> names = TRY(names_to_run(arguments, lake, request, failures));
  const bool is_single = !takes_all && names.size() == 1 && *names.begin() == arguments.text("PIPELINE");
  if (!is_single && arguments.has("--job")) return fail(ErrorKind::kUsage, "--job is of one pipeline");
  std::optional<SlotRange> span;
  if (arguments.has("--stale")) span = SlotRange{Timestamp(), Timestamp()};
  if (request.slot) {
    span = SlotRange{*request.slot, request.until.value_or(*request.slot + Duration(1))};
    for (const std::string& name : takes_all ? std::set<std::string>() : names) {
      if (const auto pipeline = lake.project.pipeline(name))
        span->to = std::max(span->to, pipeline->slot_at(*request.slot).end);
    }
  }
  ManualRuns runs(arguments, lake);
  const Status outcome = runs.through_graph(names, span, [&](const Pipeline& pipeline) -> Status {
    if (!std::ranges::contains(arguments.all("PIPELINE"), pipeline.name) &&
        (takes_all || !pipeline.stream.empty()) && TRY(lake.jobs.is_paused(pipeline.name, pipeline.paused))) {
      log::info("leaving out {}, which is paused", pipeline.name);
      return {};
    }
    if (!arguments.has("--stale")) TRY(runs.run(pipeline, request));
    return request.slot || request.only || request.no_wait ? Status() : runs.refresh(pipeline);
  });
  const bool is_one_run = is_single && !arguments.has("--downstream") && !arguments.has("--stale");
  if (arguments.has("--json") && (outcome || !is_one_run))
    print_json(is_one_run ? runs.results()[0] : runs.results());
  TRY(outcome);
  TRY(failures.outcome());
  if (runs.results().empty()) log::info("there is nothing to run");
  return {};
}

}  // namespace

Command run_command() {
  return {"run",
          "Crawl, signal and load a slot of each pipeline, in the order of their inputs",
          "tarn run trades --slot 2026-03-28T23:15:00Z",
          {{"PIPELINE", "The names of files in pipelines/, or FILE.STREAM", Option::Kind::kValues},
           flag("--all", "Every pipeline that is not paused"),
           downstream_flag(),
           flag("--stale", "Only make again the slots whose inputs have changed"),
           {"--slot", "The slot's start (default: the latest finished one; with no schedule, a new one)"},
           {"--until", "Let one crawl cover the slots up to this time, as a backfill's window does"},
           {.name = "--stage", .help = "Do only this stage", .choices = stage_names()},
           branch_option(),
           flag("--recrawl", "Fetch the slot again; the new crawl replaces the old one's rows"),
           flag("--force",
                "Crawl a slot that has not ended, or a past one from an API that has only current data"),
           flag("--no-wait", "With a queue: end once the crawl's job is pushed"),
           {"--timeout", "With a queue: wait at most this long for the job, such as 10m"},
           {"--job", "Signal and load the job with this run_id, which another program has pushed"},
           json_flag()},
          run_pipelines};
}

}  // namespace tarn::cli
