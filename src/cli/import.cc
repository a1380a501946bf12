#include <filesystem>

#include "base/log.h"
#include "base/text.h"
#include "cli/manual_runs.h"
#include "cli/output.h"
#include "decode/names.h"
#include "source/files/files_source.h"
#include "stage/table_layout.h"
#include "storage/encoding.h"
#include "table/system_columns.h"
#include "table/table_file.h"

namespace tarn::cli {
namespace {

// NAME=TYPE, which @ and a unit or a format may follow.
Result<decode::DeclaredColumn> parse_column(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) {
    return fail(ErrorKind::kUsage, "write NAME=TYPE, as in price=decimal(18,8) or time=timestamptz@ms");
  }
  const std::size_t at = std::min(text.find('@', equals), text.size());
  const std::string key = text.substr(0, equals);
  decode::DeclaredColumn column{decode::snake_case(key),
                                {key},
                                false,
                                TRY(iceberg::Type::parse(text.substr(equals + 1, at - equals - 1)))};
  TRY(check_column_name(column.name));
  const std::string spelling = text.substr(std::min(at + 1, text.size()));
  if (const auto unit = std::ranges::find(time_unit_names(), spelling); unit != time_unit_names().end()) {
    column.spelling.unit = static_cast<TimeUnit>(unit - time_unit_names().begin());
  } else {
    column.spelling.format = spelling;
  }
  return column;
}

Result<TableSettings> table_settings(const Arguments& arguments) {
  TableSettings table{TRY(parse_target_name(arguments.text("--table"))),
                      modes()[arguments.choice<std::size_t>("--mode", mode_names()).value_or(0)]};
  table.key = arguments.all("--key");
  table.past = table.mode->past;
  table.max_rejects = TRY(arguments.count("--max-rejects", 0));
  // An import has no pipeline file to replay, so overwriting is how its types are changed.
  table.overwrites_types = table.mode->keeps_last_crawl;
  table.keeps_partitioning = !arguments.has("--partition-by") && !table.overwrites_types;
  for (const std::string& term : arguments.all("--partition-by")) {
    TRY(within("--partition-by", add_partitioning(term, table)));
  }
  for (const std::string& text : arguments.all("--column")) {
    const auto column = TRY(within("--column", parse_column(text)));
    if (std::ranges::contains(table.declaration.columns, column.name, &decode::DeclaredColumn::name)) {
      return fail(ErrorKind::kUsage,
                  "--column: two columns would be called `{}`; use a pipeline file, which can rename them",
                  column.name);
    }
    table.declaration.columns.push_back(column);
  }
  if (table.mode->has_unique_key == table.key.empty()) {
    return fail(ErrorKind::kUsage, "--key goes together with --mode merge or history");
  }
  return table;
}

Result<decode::CsvOptions> csv_options(const Arguments& arguments) {
  decode::CsvOptions csv{.null_values = arguments.all("--null")};
  const auto character = [&](const char* flag,
                             Result<char> (*parse)(std::string_view)) -> Result<std::optional<char>> {
    if (!arguments.has(flag)) return std::nullopt;
    return TRY(within(flag, parse(arguments.text(flag))));
  };
  csv.delimiter = TRY(character("--delimiter", decode::parse_delimiter)).value_or('\0');
  csv.quote = TRY(character("--quote", decode::parse_quoting));
  csv.escape = TRY(character("--escape", decode::parse_quoting));
  csv.thousands_mark = TRY(character("--thousands", decode::parse_thousands)).value_or('\0');
  if (arguments.has("--decimal")) csv.decimal_mark = arguments.text("--decimal")[0];
  if (arguments.has("--skip-rows")) csv.skip_rows = TRY(arguments.count("--skip-rows", 0));
  if (arguments.has("--skip-footer")) csv.skip_footer = TRY(arguments.count("--skip-footer", 0));
  if (arguments.has("--header-rows")) csv.header_rows = TRY(arguments.count("--header-rows", 1));
  if (arguments.has("--header") && arguments.has("--no-header"))
    return fail(ErrorKind::kUsage, "give --header or --no-header, and not both");
  if (arguments.has("--header") || arguments.has("--no-header")) csv.header = arguments.has("--header");
  TRY(csv.check());
  return csv;
}

Result<decode::Reading> reading(const Arguments& arguments, const TableSettings& table) {
  decode::Reading read{.format = arguments.choice<decode::Format>("--format", decode::format_names())
                                     .value_or(decode::Format::kJson),
                       .records = decode::parse_path(arguments.text("--records")),
                       .names_records = arguments.has("--records"),
                       .sheet = arguments.text("--sheet"),
                       .encoding = arguments.text("--encoding"),
                       .max_broken = table.max_rejects};
  read.csv = TRY(csv_options(arguments));
  if (arguments.has("--range"))
    read.range = TRY(within("--range", decode::CellRange::parse(arguments.text("--range"))));
  if (arguments.has("--encoding")) TRY(check_encoding(read.encoding));
  if (arguments.has("--max-unpacked-size")) {
    read.max_unpacked = TRY(within("--max-unpacked-size",
                                   parse_size(arguments.text("--max-unpacked-size"), decode::kMaxUnpacked)));
  }
  return read;
}

// Advice is written for a pipeline file, and an import has none.
std::string in_terms_of_flags(std::string message) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kFlags{
      {{"the format to", "--format to"},
       {"`unit: ns`", "--column KEY=TYPE@ns"},
       {"set `unit` to", "write --column KEY=TYPE@UNIT, with"},
       {"set `format`", "write --column KEY=TYPE@FORMAT"},
       {"`tarn replay`", "`tarn import --mode overwrite` with all its files"},
       {"table.columns", "--column"},
       {"table.max_rejects", "--max-rejects"},
       {"table.key", "--key"},
       {"source.records", "--records"}}};
  for (const auto& [key, option] : kFlags) message = replace_all(std::move(message), key, option);
  return message;
}

Status import_files(const Arguments& arguments) {
  Project project = TRY(arguments.project());
  Pipeline pipeline{.table = TRY(table_settings(arguments))};
  pipeline.name = std::string(kImportPrefix) + pipeline.table->name.text();
  // As with git, -C says where relative paths start. One that exists only from here came from the shell's
  // completion.
  FilesSettings source{.folder = project.folder,
                       .patterns = arguments.all("FILE"),
                       .format_by_extension = !arguments.has("--format"),
                       .copy = arguments.has("--copy"),
                       .must_match = true};
  source.reading = TRY(reading(arguments, *pipeline.table));
  for (std::string& path : source.patterns) {
    if (std::error_code error;
        !std::filesystem::exists(std::filesystem::path(project.folder) / path, error) &&
        std::filesystem::exists(path, error)) {
      path = std::filesystem::absolute(path);
    }
  }
  pipeline.source = make_files_source(std::move(source), &*pipeline.table);
  const auto backends = TRY(Backends::open(std::move(project)));
  ManualRuns runs(arguments, TRY(arguments.on_branch(*backends)));
  Status status = runs.run(pipeline, {});
  if (status && runs.results()[0].at("pages") == 0)
    log::info("to read known files in another way, import all the table's files with --mode overwrite");
  if (status && arguments.has("--json")) print_json(runs.results()[0]);
  if (!status) status.error().message = in_terms_of_flags(std::move(status.error().message));
  return status;
}

}  // namespace

Command import_command() {
  constexpr auto kMany = Option::Kind::kValues;
  return {"import",
          "Load files into a table, with no pipeline file",
          "tarn import trades/*.jsonl --table market.trades",
          {argument("FILE",
                    "JSON, JSON Lines, CSV, Parquet, Excel or XML files, plain, .gz, .zst or .zip; or "
                    "folders or patterns",
                    kMany),
           argument("--table", "NAMESPACE.TABLE"),
           {.name = "--mode",
            .help = "What to do with the table's rows (default: append)",
            .choices = mode_names()},
           {"--key", "A column that identifies a row, for --mode merge or history", kMany},
           {.name = "--format",
            .help = "Default: by extension",
            .choices = {"json", "jsonl", "csv", "parquet", "xlsx", "xml", "zip"}},
           {"--records", "The path to the records in JSON or XML, such as data.items"},
           {"--column", "KEY=TYPE, KEY=TYPE@UNIT or KEY=TYPE@FORMAT; other columns are inferred", kMany},
           {"--partition-by", "A column or a transform, such as day(time)", kMany},
           {"--max-rejects", "How many lines may be broken, or records break a type (default: 0)"},
           flag("--copy", "Keep a copy of each file under raw/"),
           {"--encoding", "Of text, such as windows-1252 or utf-16 (default: UTF-8)"},
           {"--delimiter", "CSV: one character, or tab"},
           {"--quote", "CSV: the character around a cell, or none"},
           {"--escape", "CSV: the character before a quote inside a cell, or none"},
           {"--skip-rows", "CSV, Excel: how many lines stand above the header"},
           {"--skip-footer", "CSV, Excel: how many lines stand below the last row"},
           flag("--header", "CSV, Excel: the first row is the header, even if it looks like data"),
           flag("--no-header", "CSV, Excel: the first row is data"),
           {"--header-rows", "CSV, Excel: the rows of the header, of which the first names the columns"},
           {.name = "--decimal", .help = "CSV, XML: the decimal mark", .choices = {".", ","}},
           {"--thousands", "CSV, XML: the mark between thousands, or space"},
           {"--null", "CSV, Excel, XML: a value that means null, besides an empty one", kMany},
           {"--sheet", "Excel: a sheet's name, or its number from 1"},
           {"--range", "Excel: the cells of the table, such as B3:F20 or B3:F"},
           {"--max-unpacked-size", "What an archive may unpack to (default: 200 times its size, or 1GB)"},
           branch_option(),
           json_flag()},
          import_files};
}

}  // namespace tarn::cli
