#include "scheduler/graph.h"

#include <algorithm>
#include <ranges>

namespace tarn::scheduler {
namespace {

template <typename Test>
std::vector<const Pipeline*> pipelines_where(const PipelineSet& pipelines, Test test) {
  std::vector<const Pipeline*> found;
  for (const PipelineFile& file : std::views::values(pipelines)) {
    if (*file && test(**file)) found.push_back(&**file);
  }
  return found;
}

// As Pipeline::depends_on(), and quick for the many streams that have no input but their leader.
bool feeds(const Pipeline& input, const Pipeline& pipeline) {
  return (input.is_leader() || pipeline.query() || !pipeline.parent().empty()) && pipeline.depends_on(input);
}

void add_after_inputs(const PipelineSet& pipelines, const std::string& name, std::set<std::string>& seen,
                      std::vector<std::string>& order) {
  if (!seen.insert(name).second) return;
  if (const Result<Pipeline>& file = *pipelines.at(name)) {
    for (const Pipeline* input : inputs_of(pipelines, *file))
      add_after_inputs(pipelines, input->name, seen, order);
  }
  order.push_back(name);
}

}  // namespace

std::vector<const Pipeline*> inputs_of(const PipelineSet& pipelines, const Pipeline& pipeline) {
  if (!pipeline.query() && pipeline.parent().empty() && pipeline.leader().empty()) return {};
  return pipelines_where(pipelines, [&](const Pipeline& other) { return feeds(other, pipeline); });
}

std::vector<const Pipeline*> dependents_of(const PipelineSet& pipelines, const Pipeline& pipeline) {
  return pipelines_where(pipelines, [&](const Pipeline& other) { return feeds(pipeline, other); });
}

bool is_upstream(const PipelineSet& pipelines, const Pipeline& pipeline, const Pipeline& of) {
  std::set<std::string> next;
  for (const Pipeline* dependent : dependents_of(pipelines, pipeline)) next.insert(dependent->name);
  return with_downstream(pipelines, std::move(next)).contains(of.name);
}

std::set<std::string> with_downstream(const PipelineSet& pipelines, std::set<std::string> names) {
  for (std::vector<std::string> open(std::from_range, names); !open.empty();) {
    const auto file = pipelines.find(open.back());
    open.pop_back();
    if (file == pipelines.end() || !*file->second) continue;
    for (const Pipeline* dependent : dependents_of(pipelines, **file->second)) {
      if (names.insert(dependent->name).second) open.push_back(dependent->name);
    }
  }
  return names;
}

std::vector<std::string> in_order_of_inputs(const PipelineSet& pipelines) {
  std::set<std::string> seen;
  std::vector<std::string> order;
  for (const std::string& name : std::views::keys(pipelines)) add_after_inputs(pipelines, name, seen, order);
  return order;
}

}  // namespace tarn::scheduler
