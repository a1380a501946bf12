#include "maintenance/verify.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/output.h"
#include "maintenance/source_check.h"

namespace tarn::cli {
namespace {

void print_findings(const Verification& result) {
  for (const std::string& problem : result.problems) fmt::print("{}\n", printable(problem));
  fmt::print("Checked {} and {}\n", count_of(result.table_files, "table file"),
             count_of(result.raw_pages, "raw page"));
  if (!result.repairs.empty()) {
    fmt::print("\nPut those files back by `tarn restore SOURCE --repair`, or run:\n");
    for (const std::string& command : result.repairs) fmt::print("  {}\n", printable(command));
  }
  for (const std::string& advice : result.advice) fmt::print("\n{}\n", printable(advice));
}

void print_comparison(const Pipeline& pipeline, const SourceComparison& result) {
  fmt::print("{}: {} in the source, {} in {}{}{}\n", pipeline.name, count_of(result.source_rows, "row"),
             with_commas(result.table_rows), pipeline.table->name.text(),
             result.differences() == 0 ? "; they agree" : "",
             result.on_their_way == 0 ? ""
                                      : fmt::format(", but for {} that the next run brings",
                                                    count_of(result.on_their_way, "changed key")));
  for (const auto& [what, side] : {std::pair{"missing from the table", &result.missing},
                                   {"only in the table", &result.extra},
                                   {"with other values", &result.different}}) {
    if (side->count > 0) fmt::print("  {} {}:\n", with_commas(side->count), what);
    for (const std::string& key : side->keys) fmt::print("    {}\n", excerpt(key, 300));
    if (side->count > std::ssize(side->keys)) fmt::print("    ...\n");
  }
}

// As text, since a key's numbers must keep their digits.
std::string comparison_json(const Pipeline& pipeline, const SourceComparison& result) {
  std::string text = dump({{"pipeline", pipeline.name},
                           {"table", pipeline.table->name.text()},
                           {"ok", result.differences() == 0},
                           {"source_rows", result.source_rows},
                           {"table_rows", result.table_rows},
                           {"on_their_way", result.on_their_way}});
  text.pop_back();
  for (const auto& [name, side] :
       {std::pair{"missing", &result.missing}, {"extra", &result.extra}, {"different", &result.different}})
    text += fmt::format(R"(,"{0}_count":{1},"{0}":[{2}])", name, side->count, join(side->keys, ","));
  return text + "}";
}

Status verify_stream(const Arguments& arguments, const Lake& lake, const std::string& name,
                     std::vector<std::string>& results) {
  const Pipeline pipeline = TRY(lake.project.pipeline(name));
  if (pipeline.awaits_discovery) return fail("{0} has not run yet; first run `tarn run {0}`", name);
  if (pipeline.is_leader()) return {};
  const bool is_json = arguments.has("--json");
  const SourceComparison result = TRY(within(name, compare_with_source(lake, pipeline, is_json ? 1000 : 20)));
  if (is_json) results.push_back(comparison_json(pipeline, result));
  if (!is_json) print_comparison(pipeline, result);
  std::fflush(stdout);
  if (result.differences() == 0) return {};
  std::string advice = fmt::format("`tarn reset {}` starts with a new copy", name);
  if (!pipeline.follows_log())
    advice = "the source may have changed since the last run" +
             (pipeline.is_chain() ? ", and a cursor sees no delete; " + advice : "");
  return fail("{} differs from its source in {}; {}", pipeline.table->name.text(),
              count_of(result.differences(), "key"), advice);
}

Status verify_source(const Arguments& arguments) {
  const auto backends = TRY(arguments.existing_lake());
  const Lake lake = backends->lake();
  const std::string name = arguments.text("--source");
  const std::vector<std::string> names = lake.project.pipelines_of(name);
  const bool is_file = names != std::vector{name};
  std::vector<std::string> results;
  std::vector<std::string> failed;
  Status last;
  for (const std::string& one : names) {
    last = verify_stream(arguments, lake, one, results);
    if (!last && is_file) log::error("{}", last.error().message);
    if (!last) failed.push_back(one);
  }
  if (arguments.has("--json") && (is_file || !results.empty()))
    fmt::print("{}\n", is_file ? "[" + join(results, ",\n") + "]" : results[0]);
  if (!is_file || failed.empty()) return last;
  return fail("not shown to equal the source: {}", some_of(failed));
}

Status verify_lake(const Arguments& arguments) {
  if (arguments.has("--source")) return verify_source(arguments);
  const Verification result = TRY(verify(TRY(arguments.existing_lake())->lake()));
  for (const std::string& note : result.notes) log::warn("{}", printable(note));
  for (const std::string& finding : result.history) log::warn("only in old history: {}", printable(finding));
  if (arguments.has("--json")) {
    print_json({{"table_files", result.table_files},
                {"raw_pages", result.raw_pages},
                {"problems", result.problems},
                {"history", result.history},
                {"warnings", result.notes},
                {"repairs", result.repairs},
                {"advice", result.advice}});
  } else {
    print_findings(result);
  }
  std::fflush(stdout);
  if (result.problems.empty()) return {};
  return fail("{} in use {} missing or damaged{}", count_of(std::ssize(result.problems), "file"),
              result.problems.size() == 1 ? "is" : "are",
              result.repairs.empty() ? "" : fmt::format("; the repair starts with `{}`", result.repairs[0]));
}

}  // namespace

Command verify_command() {
  return {"verify",
          "Check every file that a table uses, and every raw page",
          "tarn verify",
          {{.name = "--source",
            .help = "In place of that, compare its tables with their database",
            .placeholder = "PIPELINE"},
           json_flag()},
          verify_lake};
}

}  // namespace tarn::cli
