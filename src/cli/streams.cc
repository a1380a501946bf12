#include "cli/streams.h"

#include <algorithm>
#include <ranges>
#include "base/log.h"
#include "cli/manual_runs.h"
#include "cli/output.h"
#include "scheduler/graph.h"

namespace tarn::cli {

Status for_each_name(const Arguments& arguments, const std::string& option,
                     const std::vector<std::string>& names, const CommandBody& body) {
  Failures failures;
  const Json results = collect_json([&] {
    for (const std::string& name : names) {
      Arguments own = arguments;
      own.values[option] = {name};
      failures.add(name, body(own));
    }
  });
  if (arguments.has("--json")) print_json(results);
  return failures.outcome();
}

Status for_each_stream(const Arguments& arguments, const CommandBody& body,
                       const std::function<bool(const Pipeline&)>& applies) {
  const auto project = arguments.project();
  const std::vector file{arguments.text("PIPELINE")};
  if (!project || project->pipelines_of(file[0]) == file) return body(arguments);

  const std::set streams(std::from_range, project->pipelines_of(file[0]));
  const scheduler::PipelineSet pipelines = TRY(scheduler::PipelineFiles(*project).current());
  std::vector<std::string> names = scheduler::in_order_of_inputs(pipelines);
  std::erase_if(names, [&](const std::string& name) { return !streams.contains(name); });
  const auto is_left_out = [&](const std::string& name) {
    return applies && *pipelines.at(name) && !applies(**pipelines.at(name));
  };
  if (!std::ranges::all_of(names, is_left_out)) {
    for (const std::string& name : std::views::filter(names, is_left_out))
      if (name != file[0]) log::info("leaving out {}, to which this does not apply", name);
    std::erase_if(names, is_left_out);
  }

  return for_each_name(arguments, "PIPELINE", names, body);
}

}  // namespace tarn::cli
