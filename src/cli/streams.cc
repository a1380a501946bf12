#include "cli/streams.h"

#include <algorithm>
#include <ranges>
#include "base/log.h"
#include "cli/manual_runs.h"
#include "cli/output.h"
#include "scheduler/graph.h"

namespace tarn::cli {

std::set<std::string> with_streams(const Project& project, const std::vector<std::string>& names) {
  std::set<std::string> all;
  for (const std::string& name : names) all.insert_range(project.pipelines_of(name));
  return all;
}

Status for_each_stream(const Arguments& arguments, const CommandBody& body,
                       const std::function<bool(const Pipeline&)>& applies, const std::string& option) {
  const auto project = arguments.project();
  const std::vector file{arguments.text(option)};
  if (!project || project->pipelines_of(file[0]) == file) return body(arguments);

  const std::set<std::string> streams = with_streams(*project, file);
  const scheduler::PipelineSet pipelines = TRY(scheduler::PipelineFiles(*project).current());
  std::vector<std::string> names = scheduler::in_order_of_inputs(pipelines);
  std::erase_if(names, [&](const std::string& name) { return !streams.contains(name); });
  const auto is_left_out = [&](const std::string& name) {
    return applies && *pipelines.at(name) && !applies(**pipelines.at(name));
  };
  if (!std::ranges::all_of(names, is_left_out)) {
    for (const std::string& name : std::views::filter(names, is_left_out))
      log::info("leaving out {}, to which this does not apply", name);
    std::erase_if(names, is_left_out);
  }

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

}  // namespace tarn::cli
