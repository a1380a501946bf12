#include "base/text.h"
#include "cli/command.h"
#include "cli/streams.h"
#include "scheduler/backfill.h"

namespace tarn::cli {
namespace {

Status skip_slots(const Arguments& arguments) {
  const auto slot = TRY(arguments.time("--slot"));
  const auto from = TRY(arguments.time("--from"));
  const auto to = TRY(arguments.time("--to"));
  if (slot ? from || to : !from || !to)
    return fail(ErrorKind::kUsage, "give --slot, or else --from and --to");
  Project project = TRY(arguments.project());
  const Pipeline pipeline = TRY(project.pipeline(arguments.text("PIPELINE")));
  const auto backends = TRY(Backends::open(std::move(project)));
  if (slot) {
    TRY(skip(backends->lake(), pipeline, *slot));
    fmt::print("{} {}: skipped\n", pipeline.name, format_timestamp(*slot));
  } else {
    const std::int64_t count = TRY(scheduler::skip_missing(backends->lake(), pipeline, {*from, *to}));
    fmt::print("{}: skipped {}\n", pipeline.name, count_of(count, "slot"));
  }
  return {};
}

}  // namespace

Command skip_command() {
  return {"skip",
          "Give up slots, so that they no longer count as missing",
          "tarn skip trades --slot 2026-03-28T23:30:00Z",
          {argument("PIPELINE", "The name of a file in pipelines/"),
           {"--slot", "The slot's start, as `tarn runs` shows it"},
           {"--from", "The first slot of a range, in which those with no complete crawl are given up"},
           {"--to", "The slot after the last"}},
          [](const Arguments& arguments) { return for_each_stream(arguments, skip_slots); }};
}

}  // namespace tarn::cli
