#include "base/log.h"
#include "base/text.h"
#include "cli/output.h"
#include "project/sql_syntax.h"

namespace tarn::cli {
namespace {

// What an orchestrator must know in order to schedule it.
Json outline(const Pipeline& pipeline, const std::vector<Result<Pipeline>>& all) {
  const auto seconds = [](Duration duration) { return std::chrono::duration<double>(duration).count(); };
  Json inputs = Json::array();
  for (const auto& other : all) {
    if (other && pipeline.depends_on(*other)) inputs.push_back(other->name);
  }
  return {{"description", pipeline.description},
          {"schedule", pipeline.schedule ? Json(pipeline.schedule->text()) : Json()},
          {"timezone", or_null(pipeline.schedule.transform(&Schedule::time_zone))},
          {"start", pipeline.start ? Json(format_timestamp(*pipeline.start)) : Json()},
          {"catchup", pipeline.catchup},
          {"paused", pipeline.paused},
          {"delay_seconds", seconds(pipeline.delay)},
          {"sla_seconds", or_null(pipeline.sla.transform(seconds))},
          {"source", pipeline.source->kind.name},
          {"table", pipeline.table ? Json(pipeline.table->name.text()) : Json()},
          {"incremental", pipeline.is_incremental()},
          {"by_slot", pipeline.is_by_slot()},
          {"only_tells_present", pipeline.is_current_only()},
          {"parent", pipeline.parent().empty() ? Json() : Json(pipeline.parent())},
          {"inputs", inputs},
          {"leader", pipeline.leader().empty() ? Json() : Json(pipeline.leader())},
          {"is_leader", pipeline.is_leader()},
          {"awaits_discovery", pipeline.awaits_discovery}};
}

Status validate(const Arguments& arguments) {
  const Project project = TRY(arguments.project());
  std::vector<std::string> names =
      arguments.has("PIPELINE") ? std::vector<std::string>() : TRY(project.pipeline_names());
  for (const std::string& name : arguments.all("PIPELINE")) names.append_range(project.pipelines_of(name));
  std::vector<Result<Pipeline>> all;
  for (const std::string& name : TRY(project.pipeline_names())) all.push_back(project.pipeline(name));
  Json results = Json::array();
  std::int64_t broken = 0;
  for (const std::string& name : names) {
    const auto pipeline = project.pipeline(name).and_then([&](const Pipeline& read) {
      return check_sql_syntax(project, read).transform([&] { return read; });
    });
    results.push_back({{"pipeline", name},
                       {"file", project.file_name_of(name)},
                       {"valid", pipeline.has_value()},
                       {"error", pipeline ? Json() : Json(redact(pipeline.error().message))}});
    if (pipeline) results.back().update(outline(*pipeline, all));
    if (!pipeline) {
      ++broken;
      log::error("{}", pipeline.error().message);
    } else if (const Status secrets = pipeline->source->check(); !secrets) {
      // A file may be checked where its secrets are not, as in a code review.
      log::warn("{}: {}", name, secrets.error().message);
    }
  }
  print_listing(arguments, results, {"pipeline", "valid"}, "there are no files in pipelines/");
  if (broken > 0) {
    return fail(ErrorKind::kUsage, "{} of {} cannot be used", broken,
                count_of(std::ssize(names), "pipeline"));
  }
  return {};
}

}  // namespace

Command validate_command() {
  return {"validate",
          "Check tarn.yaml and the pipeline files, with no request",
          "tarn validate",
          {{"PIPELINE", "Default: all", Option::Kind::kValues}, json_flag()},
          validate};
}

}  // namespace tarn::cli
