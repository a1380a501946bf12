#include "stage/computed_columns.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <algorithm>
#include <ranges>
#include "base/text.h"
#include "decode/arrow_schema.h"
#include "query/exact_result.h"
#include "query/scan_sql.h"
#include "table/pending_snapshot.h"
#include "table/sql_references.h"

namespace tarn {
namespace {

using decode::Path;
using iceberg::Field;
using iceberg::Type;
using iceberg::TypeKind;

std::string key_of(const std::string& column) { return fmt::format("table.columns.{}.sql", column); }

// Null unless the name is that of a computed column before this one.
const ComputedColumn* earlier_column(const TableSettings& table, const ComputedColumn& column,
                                     const std::string& name) {
  for (const ComputedColumn& other : std::span(table.computed.data(), &column)) {
    if (ascii_lower(other.name) == ascii_lower(name)) return &other;
  }
  return nullptr;
}

// `fields` have the computed columns that there are.
Result<std::string> expression_for(query::Connection& connection, const TableSettings& table,
                                   const ComputedColumn& column, const HiddenColumns& hidden,
                                   const std::vector<Field>& fields, Slot slot) {
  return within(
      key_of(column.name),
      rewrite_references(connection, TRY(column.sql.render({slot}, Quoting::kSql)),
                         [&](const Path& path) -> std::optional<std::string> {
                           if (const ComputedColumn* earlier = earlier_column(table, column, path[0]))
                             return iceberg::find_field(fields, earlier->name) ? std::nullopt
                                                                               : std::optional("NULL");
                           return hidden.references.contains(path) ? std::optional(hidden.references.at(path))
                                                                   : std::nullopt;
                         }));
}

// DuckDB goes on to quote the whole statement.
std::unexpected<Error> blame(const std::string& column, const Error& error) {
  return fail("{}: {}", key_of(column), error.message.substr(0, error.message.find("\n\n")));
}

}  // namespace

Result<std::vector<Path>> keys_in_computed_columns(const TableSettings& table) {
  std::vector<Path> keys;
  if (table.computed.empty()) return keys;
  const auto connection = TRY(query::Connection::open(query::Connection::Memory::kLittle));
  for (const ComputedColumn& column : table.computed) {
    TRY(within(key_of(column.name), rewrite_references(*connection, TRY(column.sql.render({}, Quoting::kSql)),
                                                       [&](const Path& path) {
                                                         if (!earlier_column(table, column, path[0]))
                                                           keys.push_back(path);
                                                         return std::nullopt;
                                                       })));
  }
  return keys;
}

Result<std::vector<Field>> computed_fields(const ComputedInputs& inputs) {
  std::vector<Field> computed;
  if (inputs.table.computed.empty()) return computed;
  const auto connection = TRY(query::Connection::open(query::Connection::Memory::kLittle));
  std::string nulls = "SELECT 1 AS \"$\"";
  const auto add = [&](const Field& field) {
    nulls += fmt::format(", NULL::{} AS {}", query::sql_type(field.type), query::quote_name(field.name));
  };
  std::ranges::for_each(inputs.fields, add);

  for (const ComputedColumn& column : inputs.table.computed) {
    std::optional<Type> type = column.type;
    if (!type) {
      const std::string sql =
          TRY(expression_for(*connection, inputs.table, column, inputs.hidden, computed, {}));
      const auto kind = connection->fetch(fmt::format("SELECT typeof({}) FROM ({})", sql, nulls));
      if (!kind) return blame(column.name, kind.error());
      if (kind->empty() || kind->at(0).at(0) == "\"NULL\"") continue;
      const auto rows = TRY(
          query::query_exactly(*connection, fmt::format("SELECT {} AS value FROM ({}) LIMIT 0", sql, nulls)));
      type = TRY(within(key_of(column.name), decode::columns_of(*rows->schema())))[0].type;
      if (!type) continue;
      if (type->kind == TypeKind::kInt) type = Type{TypeKind::kLong};
    }
    add(computed.emplace_back(Field{.name = column.name, .type = *type}));
  }
  return computed;
}

Result<ColumnComputer> ColumnComputer::open(const TableSettings& table, const TableLayout& layout,
                                            const iceberg::Schema& schema,
                                            const iceberg::Constants& constants, Slot slot) {
  ColumnComputer computer;
  computer.database_ = TRY(query::Connection::open(query::Connection::Memory::kLittle));
  const std::vector<Field> varying = varying_fields(schema, constants);
  for (const ComputedColumn& column : table.computed) {
    const auto field = std::ranges::find(varying, column.name, &Field::name);
    if (field == varying.end()) continue;
    std::string sql = TRY(expression_for(*computer.database_, table, column, layout.hidden, varying, slot));
    if (layout.checked_casts.contains(column.name)) {
      const std::string message = fmt::format(
          "replay needed: the column is stored as {}, which cannot hold a new value; run `tarn replay`, or "
          "declare a `type`",
          field->type.text());
      sql = fmt::format(
          "CASE WHEN cast_to_type(TRY_CAST({0} AS {1}), {0}) IS DISTINCT FROM ({0}) THEN error({2}) ELSE {0} "
          "END",
          sql, query::sql_type(field->type), query::quote_text(message));
    }
    computer.expressions_.push_back(std::move(sql));
    computer.computed_.fields.push_back(*field);
    computer.places_.push_back(static_cast<int>(field - varying.begin()));
  }
  computer.batches_ = BatchTable(schema, constants, join(computer.expressions_, " "));
  return computer;
}

// Of the first `count` columns.
std::string ColumnComputer::select(const std::string& rows, std::size_t count) const {
  std::string from = rows;
  std::vector<std::string> names;
  for (const auto& [field, sql] : std::views::zip(computed_.fields, expressions_) | std::views::take(count)) {
    names.push_back(query::quote_name(field.name));
    from = fmt::format("(SELECT * REPLACE (CAST({} AS {}) AS {}) FROM {})", sql, query::sql_type(field.type),
                       names.back(), from);
  }
  return fmt::format("SELECT {} FROM {} ORDER BY {}", join(names, ", "), from, query::kRowColumn);
}

Status ColumnComputer::fill(std::vector<iceberg::Batch>& batches, std::size_t lane) const {
  if (places_.empty()) return {};
  const auto connection = TRY(database_->connect());
  std::vector<iceberg::Batch> filled;
  auto batch = batches.begin();
  std::int64_t offset = 0;
  // The result is cut into batches at other places.
  const auto take = [&](const iceberg::Batch& values) -> Status {
    for (std::int64_t used = 0; used < values->num_rows();) {
      if (batch == batches.end()) return fail("it gives more than one value for a row");
      const std::int64_t count = std::min(values->num_rows() - used, (*batch)->num_rows() - offset);
      arrow::ArrayVector columns = (*batch)->Slice(offset, count)->columns();
      for (std::size_t i = 0; i < places_.size(); ++i)
        columns[places_[i]] = values->column(static_cast<int>(i))->Slice(used, count);
      filled.push_back(arrow::RecordBatch::Make((*batch)->schema(), count, std::move(columns)));
      used += count;
      offset = (offset + count) % (*batch)->num_rows();
      if (offset == 0) ++batch;
    }
    return {};
  };
  TRY(batches_.with_rows(*connection, batches, lane, [&](const std::string& rows) -> Status {
    const Status read = read_rows(*connection, select(rows, places_.size()), computed_, take);
    if (read) return {};
    std::size_t count = 1;
    while (count < places_.size() && connection->fetch(select(rows, count))) ++count;
    return blame(computed_.fields[count - 1].name, read.error());
  }));
  batches = std::move(filled);
  return {};
}

}  // namespace tarn
