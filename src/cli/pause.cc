#include "cli/command.h"
#include "cli/streams.h"

namespace tarn::cli {
namespace {

Status set_paused(const Arguments& all, bool paused) {
  return for_each_stream(all, [&](const Arguments& arguments) -> Status {
    Project project = TRY(arguments.project());
    const Pipeline pipeline = TRY(project.pipeline(arguments.text("PIPELINE")));
    TRY(TRY(Backends::open(std::move(project)))
            ->lake()
            .jobs.set_paused(pipeline.name, pipeline.paused, paused));
    fmt::print("{}: {}\n", pipeline.name, paused ? "paused" : "resumed");
    return {};
  });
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
