#include "doctor/doctor.h"

#include "base/text.h"
#include "doctor/checks.h"
#include "project/sql_syntax.h"

namespace tarn::doctor {
namespace {

// Returns whether any of them runs on Spark.
bool check_pipelines(const Report& report, const Project& project) {
  const auto names = project.pipeline_names();
  if (!names) return report.add("files", std::unexpected(names.error()));
  bool uses_spark = false;
  std::int64_t valid = 0;
  for (const std::string& name : *names) {
    const auto pipeline = project.pipeline(name);
    if (const Status read =
            pipeline.and_then([&](const Pipeline& one) { return check_sql_syntax(project, one); });
        !read) {
      report.add(name, std::unexpected(read.error()));
      continue;
    }
    ++valid;
    uses_spark |= pipeline->engine == Engine::kSpark;
    // With a queue, only the workers need them.
    if (const Status secrets = pipeline->source->check(); !secrets) {
      report.warn(name, fmt::format("{}: {}", name, secrets.error().message));
    }
  }
  report.add("files", count_of(valid, "valid pipeline"));
  return uses_spark;
}

Result<std::string> count_tables(const Lake& lake) {
  return "built in, with " + count_of(std::ssize(TRY(lake.catalog.list_tables(kMainBranch))), "table");
}

}  // namespace

std::vector<Finding> examine(const std::string& folder, bool may_create_bucket) {
  std::vector<Finding> findings;
  const auto of = [&](const char* part) { return Report(findings, part); };
  const auto project = Project::open(folder);
  if (!of("project").add("settings", project.transform([](const Project& found) { return found.folder; }))) {
    return findings;
  }
  const bool uses_spark = check_pipelines(of("pipelines"), *project);

  // First, since opening the state reads the warehouse, whose bucket this may create.
  std::vector<Finding> of_warehouse;
  bool is_readable = check_warehouse(Report(of_warehouse, "warehouse"), *project, may_create_bucket);
  const auto backends = Backends::open_existing(*project);
  const std::string state = project->has_postgres() ? "PostgreSQL" : project->state;
  is_readable &= of("state").add(
      "database", backends.transform([&](const auto& /*backends*/) { return std::string(state); }));
  findings.append_range(of_warehouse);
  if (project->catalog) {
    is_readable &= check_outside_catalog(of("catalog"), *project);
  } else if (backends) {
    is_readable &= of("catalog").add("tables", count_tables((*backends)->lake()));
  }
  if (project->queue) check_queue(of("queue"), *project->queue);
  if (project->spark || uses_spark) check_spark(of("spark"), *project);
  if (backends) check_sources(of("sources"), (*backends)->lake());
  if (is_readable) check_tables(of("tables"), (*backends)->lake());
  return findings;
}

}  // namespace tarn::doctor
