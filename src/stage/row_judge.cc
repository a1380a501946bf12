#include "stage/row_judge.h"
#include <arrow/api.h>
#include <algorithm>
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
  Verdicts verdicts;
  for (const Batch& batch : batches)
    verdicts.rows.resize(verdicts.rows.size() + batch->num_rows(), Verdict::kRow);
  const auto read = [&](const std::string& rows) -> Status {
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
  TRY(batches_.with_rows(*connection, batches, lane, [&](const std::string& rows) {
    return read(rows).transform_error([&](const Error& error) { return explain(*connection, rows, error); });
  }));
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
    batches_ = BatchTable(table_.schema(), constants_, verdict_);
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
                                 return references.contains(path) && !table.computes(path[0])
                                            ? std::optional(references.at(path))
                                            : std::nullopt;
                               }));
    when(fmt::format("({}) IS TRUE AND ({}\n) IS NOT FALSE", deletes, where_), Verdict::kDeleted);
    // A log's delete has null for the row's values. It marks only a row that the table has.
    if (table.follows_log && table.past == Past::kDeletedRows)
      when(fmt::format("{} IS NOT NULL", kDeletedAtColumn), Verdict::kDeleted);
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

}  // namespace tarn
