#include "cli/command.h"
#include "cli/streams.h"
#include "scheduler/planner.h"

namespace tarn::cli {
namespace {

Status set_paused(const Arguments& all, bool paused) {
  const auto set_one = [&](const Arguments& arguments) -> Status {
    Project project = TRY(arguments.project());
    const Pipeline pipeline = TRY(project.pipeline(arguments.text("PIPELINE")));
    const auto backends = TRY(Backends::open(std::move(project)));
    TRY(scheduler::set_paused(backends->lake(), pipeline, paused));
    fmt::print("{}: {}\n", pipeline.name, paused ? "paused" : "resumed");
    return {};
  };
  const bool is_leader =
      TRY(all.project()).pipeline(all.text("PIPELINE")).transform(&Pipeline::is_leader).value_or(false);
  return is_leader ? set_one(all) : for_each_stream(all, set_one);
}

}  // namespace

Command pause_command() {
  return {"pause",
          "Keep the scheduler from starting a pipeline's runs",
          "tarn pause trades",
          {argument("PIPELINE", "The name of a file in pipelines/")},
          [](const Arguments& arguments) { return set_paused(arguments, true); }};
}

Command resume_command() {
  return {"resume",
          "Let the scheduler run a paused pipeline again",
          "tarn resume trades",
          {argument("PIPELINE", "The name of a file in pipelines/")},
          [](const Arguments& arguments) { return set_paused(arguments, false); }};
}

}  // namespace tarn::cli
