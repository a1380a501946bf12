#include "lifecycle/rename.h"
#include "base/text.h"
#include "cli/output.h"
#include "stage/table_layout.h"
#include "table/table_file.h"

namespace tarn::cli {
namespace {

// Tarn does not edit the user's files, so it says which still have the old name.
std::vector<std::string> files_naming(const Project& project, const TableName& table) {
  std::vector<std::string> files;
  for (const std::string& name : project.pipeline_names().value_or(std::vector<std::string>())) {
    const auto pipeline = project.pipeline(name);
    if (pipeline && (pipeline->reads(table) || (pipeline->table && pipeline->table->name == table))) {
      if (const std::string file = *project.pipeline_file(name); !std::ranges::contains(files, file))
        files.push_back(file);
    }
  }
  return files;
}

Status rename_one(const Arguments& arguments) {
  const std::string from = arguments.text("OLD");
  const std::string to = arguments.text("NEW");
  const bool is_table = arguments.has("--table");
  if (arguments.has("--branch") && !is_table) {
    return fail(ErrorKind::kUsage, "a pipeline has one name on every branch; --branch goes with --table");
  }
  const auto backends = TRY(arguments.existing_lake());
  const Lake lake = TRY(arguments.on_branch(*backends));
  std::vector<std::string> to_edit;
  if (is_table) {
    TRY(rename_table(lake, from, TRY(parse_target_name(to))));
    if (const auto old = TableName::parse(from)) to_edit = files_naming(lake.project, *old);
  } else {
    for (const std::string& name : TRY(lake.project.pipeline_names())) {
      const auto other = lake.project.pipeline(name);
      if (other && other->file_name() != from &&
          std::ranges::contains(lake.project.pipelines_of(from), other->parent()))
        to_edit.push_back(*lake.project.pipeline_file(name));
    }
    TRY(rename_pipeline(lake, from, to));
  }
  if (arguments.has("--json")) {
    print_json({{"from", from}, {"to", to}, {"files_to_edit", to_edit}});
    return {};
  }
  fmt::print("{} is now {}\n", printable(from), to);
  if (!to_edit.empty()) fmt::print("Put the new name in {}\n", join(to_edit, ", "));
  return {};
}

}  // namespace

Command rename_command() {
  return {"rename",
          "Rename a pipeline, with its history and position, or a table",
          "tarn rename trades spot_trades",
          {argument("OLD", "The name that it has had"),
           argument("NEW", "The new name"),
           flag("--table", "The names are a table's"),
           {"--branch", "The branch on which to rename a table (default: main)"},
           json_flag()},
          rename_one};
}

}  // namespace tarn::cli
