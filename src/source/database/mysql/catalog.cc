#include "source/database/mysql/catalog.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/hash.h"
#include "base/numbers.h"
#include "base/text.h"
#include "source/database/key_ranges.h"
#include "source/database/mysql/types.h"

namespace tarn::database::mysql {
namespace {

// Without the second test, MariaDB may also give a table whose name differs only in case.
std::string about(const Session& session, std::string_view view, const TableRef& table) {
  return fmt::format(
      "information_schema.{0} WHERE table_schema = {1} AND table_name = {2} AND "
      "(@@lower_case_table_names > 0 OR CAST(table_name AS BINARY) = CAST({2} AS BINARY))",
      view, session.quote_text(table.schema), session.quote_text(table.name));
}

// The first columns of its key, as far as their order is that of their literals.
Result<std::vector<Column>> ordered_key(Session& session, const TableRef& table) {
  Texts names;
  for (const Texts& part : TRY(session.query(fmt::format(
           "SELECT column_name, sub_part FROM {} AND index_name = 'PRIMARY' ORDER BY seq_in_index",
           about(session, "statistics", table))))) {
    if (!part[1].empty()) break;  // only the start of the value is indexed
    names.push_back(backquoted(part[0]));
  }
  if (names.empty()) return {};
  const auto key = describe_values(session, join(names, ", "), qualified(table));
  if (!key && session.was_denied()) return {};
  if (!key) return std::unexpected(key.error());
  return std::vector(std::from_range, std::views::take_while(key->columns, [](const Column& column) {
                       using enum Form;
                       return std::ranges::contains(std::array{kInteger, kDecimal, kTime, kText, kBytes},
                                                    form_of(column));
                     }));
}

std::string literal_of(const Session& session, const Column& column, const std::string& value) {
  if (form_of(column) == Form::kInteger || form_of(column) == Form::kDecimal) return value;
  return form_of(column) == Form::kBytes ? fmt::format("X'{}'", to_hex(value)) : session.quote_text(value);
}

// None if the values are so sparse that even steps would not give even pieces.
Result<std::vector<KeyLiterals>> even_bounds(Session& session, const TableRef& table, const std::string& name,
                                             std::int64_t rows, std::int64_t count) {
  const Texts ends =
      TRY(session.query_one(fmt::format("SELECT MIN({0}), MAX({0}) FROM {1}", name, qualified(table))));
  const Int128 least = parse_decimal(ends[0], kMaxDecimalPrecision, 0).value_or(0);
  const Int128 span = parse_decimal(ends[1], kMaxDecimalPrecision, 0).value_or(0) - least;
  std::vector<KeyLiterals> bounds;
  if (span < count || span > Int128{rows} * 4) return bounds;
  for (std::int64_t i = 1; i < count; ++i) bounds.push_back({format_decimal(least + span * i / count, 0)});
  return bounds;
}

}  // namespace

Result<std::vector<ListedTable>> list_tables(Session& session) {
  const std::string own = TRY(session.query_one("SELECT DATABASE()"))[0];
  const std::string where =
      own.empty() ? "table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')"
                  : "table_schema = " + session.quote_text(own);
  std::map<TableRef, ListedTable> all;
  for (const Texts& row : TRY(session.query(
           "SELECT table_schema, table_name, table_type FROM information_schema.tables WHERE " + where))) {
    const TableRef table{row[0], row[1]};
    all[table] = {table, {}, !own.empty(), row[2] == "BASE TABLE" || row[2] == "SYSTEM VERSIONED"};
  }
  for (const Texts& row : TRY(session.query(fmt::format(
           "SELECT table_schema, table_name, column_name FROM information_schema.statistics WHERE {} AND "
           "index_name = 'PRIMARY' ORDER BY seq_in_index",
           where)))) {
    if (const auto found = all.find({row[0], row[1]}); found != all.end())
      found->second.key.push_back(row[2]);
  }
  return std::vector(std::from_range, std::views::values(all));
}

std::string qualified(const TableRef& table) {
  return backquoted(table.schema) + "." + backquoted(table.name);
}

Result<Relation> describe_table(Session& session, const TableRef& table) {
  // A * would leave out the invisible columns, and need the right to all others.
  const auto listed = TRY(session.query(fmt::format(
      "SELECT column_name, column_type, column_comment, collation_name, column_key = 'PRI' FROM {} AND "
      "privileges LIKE '%select%' ORDER BY ordinal_position",
      about(session, "columns", table))));
  const auto comment = TRY(session.query(
      fmt::format("SELECT table_comment FROM {} AND table_type <> 'VIEW'", about(session, "tables", table))));
  const Texts names(std::from_range,
                    std::views::transform(listed, [](const Texts& row) { return backquoted(row[0]); }));
  // With none, the server says why.
  Relation relation =
      TRY(describe_values(session, names.empty() ? "*" : join(names, ", "), qualified(table)));
  Checksum version;
  for (const auto& [column, row] : std::views::zip(relation.columns, listed)) {
    column.source_type = row[1];
    column.comment = row[2];
    if (row[4] == "1") version.add(fmt::format("{} {} {}\n", row[0], row[1], row[3]));
  }
  relation.version = version.text();
  if (!comment.empty()) relation.comment = comment[0][0];
  return relation;
}

Result<Relation> describe_values(Session& session, const std::string& values, const std::string& from) {
  const Session::Reply reply = TRY(session.start(fmt::format("SELECT {} FROM {} LIMIT 0", values, from)));
  if (!reply) return fail(ErrorKind::kUsage, "this is not a query that gives rows");
  const std::span fields(session.client().fields(reply.get()), session.client().field_count(reply.get()));
  return Relation{from, {std::from_range, std::views::transform(fields, column_of)}};
}

Result<std::vector<std::string>> ranges_of(Session& session, const TableRef& table) {
  const auto sizes =
      TRY(session.query("SELECT data_length, table_rows FROM " + about(session, "tables", table)));
  if (sizes.empty()) return {};
  const std::int64_t bytes = parse_integer(sizes[0][0]).value_or(0);
  const std::int64_t rows = parse_integer(sizes[0][1]).value_or(0);
  const std::int64_t count = std::min(rows, bytes / bytes_per_range(bytes));
  const std::vector<Column> key = count < 2 ? std::vector<Column>() : TRY(ordered_key(session, table));
  if (key.empty()) return {};
  const Texts names(std::from_range,
                    std::views::transform(key, [](const Column& one) { return backquoted(one.name); }));

  if (key.size() == 1 && form_of(key[0]) == Form::kInteger) {
    if (const auto bounds = TRY(even_bounds(session, table, names[0], rows, count)); !bounds.empty())
      return ranges_between(names, bounds);
  }
  return walk_ranges(names, rows / count, [&](const std::string& clauses) -> Result<KeyLiterals> {
    const auto found =
        TRY(session.query(fmt::format("SELECT {} FROM {} {}", join(names, ", "), qualified(table), clauses)));
    KeyLiterals bound;
    for (const auto& [column, value] : std::views::zip(key, std::views::join(found)))
      bound.push_back(literal_of(session, column, value));
    return bound;
  });
}

}  // namespace tarn::database::mysql
