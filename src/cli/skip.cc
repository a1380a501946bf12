#include "cli/command.h"
#include "pipeline/run.h"

namespace tarn::cli {
namespace {

Status skip_slot(const Arguments& arguments) {
  const Timestamp slot = *TRY(arguments.time("--slot"));
  Project project = TRY(arguments.project());
  const Pipeline pipeline = TRY(project.pipeline(arguments.text("PIPELINE")));
  TRY(skip(TRY(LakeParts::open(std::move(project)))->lake(), pipeline, slot));
  fmt::print("{} {}: skipped\n", pipeline.name, format_timestamp(slot));
  return {};
}

}  // namespace

Command skip_command() {
  return {"skip",
          "Give up a slot, and record the gap",
          "tarn skip trades --slot 2026-03-28T23:30:00Z",
          {argument("PIPELINE", "The name of a file in pipelines/"),
           argument("--slot", "The slot's start, as `tarn runs` shows it")},
          skip_slot};
}

}  // namespace tarn::cli
