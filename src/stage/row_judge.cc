#include "stage/row_judge.h"
#include <arrow/api.h>
#include <algorithm>
#include <numeric>
#include "base/json.h"
#include "base/numbers.h"
#include "base/text.h"
#include "decode/arrow_json.h"
#include "query/s3_reading.h"
#include "query/scan_sql.h"
#include "table/sql_references.h"
#include "table/system_columns.h"
#include "table/where_conditions.h"

namespace tarn {
namespace {

using iceberg::Batch;

// From here on, a verdict is the place of a missing column in TableLayout::required_of_rows.
constexpr int kFirstMissing = std::to_underlying(Verdict::kIgnored) + 1;

// The record is gone by now, so its row stands for it.
decode::Reject reject_row(const std::vector<Batch>& batches, std::int64_t row, const std::string& missing) {
  auto batch = batches.begin();
  for (; row >= (*batch)->num_rows(); ++batch) row -= (*batch)->num_rows();
  const auto number = [&](const char* column) {
    return parse_integer(decode::to_text(*(*batch)->GetColumnByName(column), row)).value_or(0);
  };
  decode::Reject reject{static_cast<std::int32_t>(number(decode::kPageColumn)),
                        number(decode::kPositionColumn)};
  reject.place = fmt::format("position {}", reject.position);
  reject.reason = fmt::format("the required column `{}` has no value", missing);
  for (int i = 0; i < (*batch)->num_columns(); ++i) {
    const std::string& name = (*batch)->column_name(i);
    if (name.starts_with('$') || std::ranges::contains(kSystemColumns, name) ||
        (*batch)->column(i)->IsNull(row))
      continue;
    reject.record += (reject.record.empty() ? "{" : ",") + json_string(name) + ":";
    decode::append_json(reject.record, *(*batch)->column(i), row);
  }
  reject.record += '}';
  return reject;
}

}  // namespace

Result<Verdicts> RowJudge::judge(const std::vector<Batch>& batches, std::size_t lane) {
  const auto connection = TRY(connect());
  std::vector<Batch> inputs;
  std::int64_t count = 0;
  for (const Batch& batch : batches) {
    inputs.push_back(TRY(named_columns(*batch, count)));
    count += batch->num_rows();
  }
  const std::string table = fmt::format("lane_{}", lane);
  TRY(connection->create_table(table, std::move(inputs)));
  const std::string rows = fmt::format("(SELECT {} FROM {})", columns_, table);

  Verdicts verdicts{std::vector(count, Verdict::kRow)};
  const auto read = [&]() -> Status {
    const auto others = TRY(
        connection->query(fmt::format("FROM (SELECT {}, ({})::INTEGER AS verdict FROM {}) WHERE verdict > 0",
                                      query::kRowColumn, verdict_, rows)));
    while (const Batch found = TRY(others->next())) {
      const arrow::Int64Array positions(found->column_data(0));
      const arrow::Int32Array codes(found->column_data(1));
      for (std::int64_t i = 0; i < found->num_rows(); ++i) {
        const int missing = codes.Value(i) - kFirstMissing;
        verdicts.rows[positions.Value(i)] =
            missing < 0 ? static_cast<Verdict>(codes.Value(i)) : Verdict::kIgnored;
        if (missing < 0) continue;
        verdicts.rejects.push_back(
            reject_row(batches, positions.Value(i), filter_.layout.required_of_rows[missing]));
      }
    }
    return {};
  };
  if (const Status status = read(); !status)
    return std::unexpected(explain(*connection, rows, status.error()));
  TRY(connection->execute("DROP TABLE " + table));
  return verdicts;
}

Error RowJudge::explain(query::Connection& connection, const std::string& rows, const Error& error) const {
  const bool is_of_where =
      !filter_.table.delete_when ||
      !connection.execute(fmt::format("SELECT count(*) FROM {} WHERE ({}\n)", rows, where_));
  return fail("table.{}: {}{}", is_of_where ? "where" : "delete_when",
              error.message.substr(0, error.message.find("\n\n")),
              error.message.contains("not found") ? fmt::format("; {}", kNullOnlyHint) : "")
      .error();
}

Result<std::unique_ptr<query::Connection>> RowJudge::connect() {
  const std::scoped_lock lock(mutex_);
  if (!database_) {
    auto opened = TRY(query::Connection::open(query::Connection::Memory::kLittle));
    TRY(query::allow_reading(*opened, store_, table_.location));
    verdict_ = TRY(verdict_sql(*opened));
    choose_columns();
    database_ = std::move(opened);
  }
  return database_->connect();
}

// A delete may have nothing but its key, so a condition that is null does not stop it.
Result<std::string> RowJudge::verdict_sql(query::Connection& connection) {
  const TableSettings& table = filter_.table;
  std::string sql = "CASE WHEN false THEN 0";
  const auto when = [&](const std::string& condition, auto verdict) {
    sql += fmt::format(" WHEN {} THEN {}", condition, static_cast<int>(verdict));
  };
  std::string is_own = "true";
  if (table.where) {
    where_ = TRY(table.where->render({filter_.slot}, Quoting::kSql));
    is_own = table.mode->tombstone_columns(table).empty()
                 ? "false"
                 : TRY(within("table.where", slot_conditions(connection, *table.where, filter_.slot)));
  }
  if (table.delete_when) {
    const auto& references = filter_.layout.hidden.references;
    const std::string deletes =
        TRY(rewrite_references(connection, TRY(table.delete_when->render({filter_.slot}, Quoting::kSql)),
                               [&](const decode::Path& path) {
                                 return references.contains(path) ? std::optional(references.at(path))
                                                                  : std::nullopt;
                               }));
    when(fmt::format("({}) IS TRUE AND ({}\n) IS NOT FALSE", deletes, where_), Verdict::kDeleted);
  }
  const std::string unchanged = table.unchanged.empty() ? "[]" : query::quote_name(kUnchangedColumn);
  const std::string fails = fmt::format("({}\n) IS NOT TRUE", where_);
  when(fmt::format("{} AND ({}) IS TRUE", fails, is_own), Verdict::kExcluded);
  when(fails, Verdict::kIgnored);
  for (int missing = kFirstMissing; const std::string& name : filter_.layout.required_of_rows) {
    const std::string& key = iceberg::find_field(filter_.layout.fields, name)->doc;
    when(fmt::format("{} IS NULL AND list_has_any({}, [{}, {}]) IS NOT TRUE", query::quote_name(name),
                     unchanged, query::quote_text(name), query::quote_text(key)),
         missing++);
  }
  when(fmt::format("len({}) > 0", unchanged), Verdict::kPartial);
  return sql + " ELSE 0 END";
}

// DuckDB copies what it is given, so it gets only the columns that the conditions may name.
void RowJudge::choose_columns() {
  const std::string text = ascii_lower(verdict_);
  const bool may_name_all = text.contains("columns") || text.contains("unnamed_subquery") ||
                            text.find_first_of("*#") != std::string::npos;
  int index = 0;
  for (const iceberg::Field& field : table_.schema().fields) {
    std::string value = "NULL";
    if (constants_.contains(field.id)) {
      value = query::quote_text(constants_.at(field.id));
    } else {
      if (may_name_all || field.name.contains('"') || text.contains(ascii_lower(field.name))) {
        named_.push_back(index);
        value = fmt::format("c{}", index);
      }
      ++index;
    }
    columns_ += fmt::format("CAST({} AS {}) AS {}, ", value, query::sql_type(field.type),
                            query::quote_name(field.name));
  }
  columns_ += query::kRowColumn;
}

// With each row's position, from `first` on.
Result<Batch> RowJudge::named_columns(const arrow::RecordBatch& batch, std::int64_t first) const {
  std::vector<std::int64_t> positions(batch.num_rows());
  std::ranges::iota(positions, first);
  arrow::FieldVector fields{arrow::field(query::kRowColumn, arrow::int64())};
  arrow::ArrayVector columns{
      std::make_shared<arrow::Int64Array>(batch.num_rows(), arrow::Buffer::FromVector(std::move(positions)))};
  for (const int index : named_) {
    columns.push_back(batch.column(index));
    fields.push_back(arrow::field(fmt::format("c{}", index), columns.back()->type()));
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), batch.num_rows(), std::move(columns));
}

}  // namespace tarn
