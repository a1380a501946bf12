#include "run/preview.h"
#include <ranges>
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/manual_runs.h"
#include "cli/output.h"
#include "run/discovery.h"

namespace tarn::cli {
namespace {

std::string describe_preview(const PreviewedTable& table) {
  std::string text = fmt::format("{}: {}", table.name.text(), count_of(table.row_count, "row"));
  if (table.deletes > 0) text += ", " + count_of(table.deletes, "delete");
  if (!table.rejects.empty()) text += ", " + count_of(std::ssize(table.rejects), "reject");
  return table.pages == 0 ? text : text + " from " + count_of(table.pages, "page");
}

Status print_preview(PreviewedTable& table) {
  constexpr std::size_t kShownRejects = 5;
  fmt::print("{}\n\n", describe_preview(table));
  if (table.columns.empty()) return {};
  TextTable columns({"column", "type"});
  for (const iceberg::Field& field : table.columns) columns.add({field.name, field.type.text()});
  columns.print();
  fmt::print("\n");
  if (table.row_count > 0) TRY(print_rows(*table.rows, RowFormat::kTable));
  for (const std::string& reason : table.rejects | std::views::take(kShownRejects))
    fmt::print("rejected: {}\n", excerpt(reason, 300));
  if (table.row_count > 0) fmt::print("\n");
  return {};
}

// The members of an object. They are made as text, since the rows' numbers must keep their digits.
Result<std::string> preview_json(PreviewedTable& table, std::size_t rows) {
  Json json{{"table", table.name.text()}, {"pages", table.pages},     {"row_count", table.row_count},
            {"deletes", table.deletes},   {"rejects", table.rejects}, {"columns", Json::array()}};
  for (const iceberg::Field& field : table.columns)
    json["columns"].push_back({{"name", field.name}, {"type", field.type.text()}});
  const std::string text = dump(json);
  return fmt::format(R"({},"rows":[{}])", text.substr(1, text.size() - 2),
                     join(TRY(query::sample(*table.rows, rows)).rows, ","));
}

Status preview_one(const Arguments& arguments, const Lake& lake, const std::string& name,
                   const PreviewRequest& request, std::vector<std::string>& results) {
  const Pipeline pipeline = TRY(lake.project.pipeline(name));
  if (pipeline.is_leader()) return {};  // its streams have the rows
  if (pipeline.source->reading.format == decode::Format::kBytes)
    return fail(ErrorKind::kUsage, "{} has the format `bytes`, and so no rows", name);
  std::vector<std::string> tables;
  TRY(preview(lake, pipeline, request, [&](PreviewedTable& table) -> Status {
    if (table.row_count == 0 && table.name == pipeline.table.value_or(TableSettings()).name &&
        pipeline.is_chain() && !pipeline.follows_log())
      log::info("{} goes on from its last run; to see older records, give an earlier --slot", name);
    if (!arguments.has("--json")) return print_preview(table);
    tables.push_back(TRY(preview_json(table, request.rows)));
    return {};
  }));
  if (tables.empty()) return {};
  const std::string children = tables.size() > 1 ? "{" + join(std::span(tables).subspan(1), "},{") + "}" : "";
  results.push_back(
      fmt::format(R"({{"pipeline":{},{},"children":[{}]}})", json_string(name), tables[0], children));
  return {};
}

Status preview_pipelines(const Arguments& arguments) {
  PreviewRequest request{TRY(arguments.time("--slot"))};
  request.pages = TRY(arguments.count("--pages", 1));
  request.rows = TRY(arguments.count("--rows", 20));
  if (request.pages == 0) return fail(ErrorKind::kUsage, "--pages is at least 1");

  // A budget that is spent, and a refresh token that is rotated, need a state database to be kept in.
  const std::string name = arguments.text("PIPELINE");
  Project project = TRY(arguments.project());
  bool needs_state = !project.limits.empty();
  for (const std::string& other : TRY(project.pipeline_names()))
    needs_state |= project.pipeline(other)
                       .transform([](const Pipeline& one) { return one.source->rotates_secrets; })
                       .value_or(false);
  const auto backends =
      TRY(needs_state ? Backends::open(std::move(project)) : Backends::open_existing(std::move(project)));
  const Lake lake = backends->lake();
  TRY(discover_streams(lake, name, Discover::kUnstored));

  const std::vector<std::string> names = lake.project.pipelines_of(name);
  const bool is_file = names != std::vector{name};
  std::vector<std::string> results;
  Failures failures;
  for (const std::string& one : names) {
    const Status shown = preview_one(arguments, lake, one, request, results);
    if (!is_file) TRY(shown);
    failures.add(one, shown);
  }
  if (arguments.has("--json")) fmt::print("{}\n", is_file ? "[" + join(results, ",\n") + "]" : results[0]);
  return failures.outcome();
}

}  // namespace

Command preview_command() {
  return {"preview",
          "Show the rows and types that a run would load, and store nothing",
          "tarn preview trades --pages 2",
          {argument("PIPELINE", "The name of a file in pipelines/, or FILE.STREAM"),
           {"--pages", "How many pages or files to read (default: 1)"},
           {"--rows", "How many rows to show (default: 20)"},
           {"--slot", "The slot's start (default: that of the next run)"},
           json_flag()},
          preview_pipelines};
}

}  // namespace tarn::cli
