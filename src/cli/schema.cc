#include "cli/command.h"
#include "project/schemas.h"

namespace tarn::cli {

Command schema_command() {
  return {
      "schema",
      "Print the JSON Schema of pipeline files or of tarn.yaml, for an editor",
      "tarn schema pipeline",
      {{.name = "KIND", .help = "The kind of file", .required = true, .choices = {"pipeline", "project"}}},
      [](const Arguments& arguments) -> Status {
        fmt::print("{}", arguments.text("KIND") == "pipeline" ? pipeline_schema() : project_schema());
        return {};
      }};
}

}  // namespace tarn::cli
