#include "source/database/adbc/adbc.h"

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "base/json.h"
#include "base/text.h"
#include "decode/arrow_json.h"
#include "query/adbc.h"
#include "source/database/adbc/values.h"
#include "storage/arrow_status.h"

namespace tarn::database::adbc {
namespace {

using query::call;
using Reader = std::shared_ptr<arrow::RecordBatchReader>;

// Drivers leave out, or give as null, what they do not know.
const Json& list_in(const Json& object, const char* key) {
  static const Json none = Json::array();
  return object.contains(key) && object[key].is_array() ? object[key] : none;
}

std::string text_in(const Json& object, const char* key) {
  return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

Result<std::vector<Json>> rows_as_json(ArrowArrayStream& stream) {
  const Reader reader = TRY_ARROW(arrow::ImportRecordBatchReader(&stream));
  std::vector<Json> rows;
  while (const iceberg::Batch batch = TRY_ARROW(reader->Next())) {
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      std::string text;
      decode::append_json(text, *batch, row);
      rows.push_back(TRY(parse_json(text)));
    }
  }
  return rows;
}

std::vector<std::string> primary_key_in(const Json& table) {
  std::vector<std::string> key;
  for (const Json& constraint : list_in(table, "table_constraints")) {
    if (text_in(constraint, "constraint_type") != "PRIMARY KEY") continue;
    key.clear();
    for (const Json& name : list_in(constraint, "constraint_column_names")) {
      if (name.is_string()) key.push_back(name);
    }
  }
  return key;
}

class Adbc final : public Connection {
 public:
  explicit Adbc(std::shared_ptr<query::ConnectionHandle> handle) : handle_(std::move(handle)) {
    try_option(ADBC_CONNECTION_OPTION_READ_ONLY, ADBC_OPTION_VALUE_ENABLED);
    const std::uint32_t wanted = ADBC_INFO_VENDOR_NAME;
    ArrowArrayStream stream{};
    if (call(AdbcConnectionGetInfo, raw(), &wanted, 1, &stream))
      vendor_ = ascii_lower(dump(rows_as_json(stream).value_or(std::vector<Json>())));
  }

  Result<std::vector<ListedTable>> list_tables() override {
    const std::string own = option(ADBC_CONNECTION_OPTION_CURRENT_DB_SCHEMA);
    std::vector<ListedTable> all;
    for (const auto& [table, json] :
         TRY(within("the driver cannot list tables, so give a `query`", objects(nullptr)))) {
      const std::string schema = ascii_lower(table.schema);
      const std::string kind = ascii_lower(text_in(json, "table_type"));
      if (schema == "information_schema" || schema == "pg_catalog" || schema == "pg_toast" ||
          kind.contains("system"))
        continue;
      const bool is_usual = schema.empty() || schema == "main" || schema == "public" || schema == "dbo";
      all.push_back({table, primary_key_in(json), own.empty() ? is_usual : table.schema == own,
                     kind.contains("table")});
    }
    return all;
  }

  Result<Relation> describe(const TableRef& table) override {
    Relation relation = TRY(describe_from(from(table)));
    auto found = objects(&table);
    if (!found) return recover(), relation;
    for (const Json& json : list_in((*found)[table], "table_columns")) {
      const auto column = std::ranges::find(relation.columns, text_in(json, "column_name"), &Column::name);
      if (column == relation.columns.end()) continue;
      column->comment = text_in(json, "remarks");
      column->is_not_null = text_in(json, "xdbc_is_nullable") == "NO";
    }
    return relation;
  }

  Result<Relation> describe_query(const std::string& sql) override { return describe_from(as_subquery(sql)); }

  // With a driver that refuses these, each statement has a snapshot of its own.
  Status begin(std::span<const std::string> /*froms*/) override {
    try_option(ADBC_CONNECTION_OPTION_AUTOCOMMIT, ADBC_OPTION_VALUE_DISABLED);
    recover();
    return {};
  }

  Result<std::string> read(const Select& select, RowBuilder& rows) override {
    const std::vector names(std::from_range,
                            std::views::transform(select.relation.columns, [&](const Column& column) {
                              return quote_name(column.name);
                            }));
    const bool knows_limit = !is_one_of({"sql server", "oracle", "db2", "teradata"});
    const std::string sql =
        sql_of({select.relation, select.where, select.order_by, knows_limit ? select.limit : 0}, names);
    TRY(execute(sql, [&](arrow::RecordBatchReader& reader) -> Status {
      if (reader.schema()->num_fields() != std::ssize(names))
        return fail("the driver gave other columns than were asked for");
      std::int64_t left = select.limit > 0 ? select.limit : std::numeric_limits<std::int64_t>::max();
      while (const iceberg::Batch batch = TRY_ARROW(reader.Next())) {
        TRY(put_rows(*batch->Slice(0, std::min(left, batch->num_rows())), rows));
        left -= batch->num_rows();
        if (left <= 0 && !knows_limit) break;
      }
      return {};
    }));
    return "";
  }

  std::vector<Advice> examine(bool has_cursor) override {
    if (!has_cursor) return {};
    return {
        {"cursor", Advice::Level::kWarning,
         "an ADBC driver does not show open transactions, so a row is missed if its transaction takes longer "
         "than source.incremental.lookback, by default 1h"}};
  }

  // To these, a name in double quotes is a text.
  std::string quote_name(std::string_view name) const override {
    if (!is_one_of({"mysql", "mariadb", "bigquery", "spanner", "databricks", "spark"}))
      return Connection::quote_name(name);
    return '`' + replace_all(std::string(name), "`", "``") + '`';
  }

  // The session's zone is not known.
  std::string compare_times(const Column& column, std::string_view how,
                            const std::string& time) const override {
    const auto literal = parse_date_time(replace_all(time, "'", ""));
    if (!literal || column.type.kind != iceberg::TypeKind::kTimestampTz)
      return Connection::compare_times(column, how, time);
    const std::string utc = replace_all(format_timestamp(from_micros(literal->micros)), "T", " ");
    return Connection::compare_times(column, how, quote_text(replace_all(utc, "Z", "+00:00")));
  }

 private:
  AdbcConnection* raw() const { return &handle_->raw; }

  bool is_one_of(std::initializer_list<std::string_view> vendors) const {
    return std::ranges::any_of(vendors, [&](std::string_view one) { return vendor_.contains(one); });
  }

  void try_option(const char* key, const char* value) {
    std::ignore = call(AdbcConnectionSetOption, raw(), key, value);
  }

  // Empty if the driver does not tell.
  std::string option(const char* key) {
    std::array<char, 1024> value{};
    std::size_t size = value.size();
    return call(AdbcConnectionGetOption, raw(), key, value.data(), &size) && size <= value.size()
               ? value.data()
               : "";
  }

  // Starts a transaction anew, as PostgreSQL needs after any error.
  void recover() {
    std::ignore = call(AdbcConnectionRollback, raw());
    if (is_one_of({"postgresql"})) {
      // Its driver has no options for these.
      std::ignore = run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", nullptr);
    } else {
      try_option(ADBC_CONNECTION_OPTION_ISOLATION_LEVEL, ADBC_OPTION_ISOLATION_LEVEL_SNAPSHOT);
    }
  }

  Status run(const std::string& sql, const std::function<Status(arrow::RecordBatchReader&)>& take) {
    query::StatementHandle statement(handle_);
    TRY(call(AdbcStatementNew, raw(), &statement.raw));
    TRY(call(AdbcStatementSetSqlQuery, &statement.raw, sql.c_str()));
    ArrowArrayStream stream{};
    TRY(call(AdbcStatementExecuteQuery, &statement.raw, take ? &stream : nullptr, nullptr));
    return take ? take(*TRY_ARROW(arrow::ImportRecordBatchReader(&stream))) : Status();
  }

  Status execute(const std::string& sql, const std::function<Status(arrow::RecordBatchReader&)>& take) {
    Status outcome = run(sql, take);
    if (!outcome) recover();
    return outcome;
  }

  Result<Relation> describe_from(const std::string& from) {
    Relation relation{from};
    // SQLite's driver takes its types from the first rows.
    TRY(execute(
        fmt::format("SELECT * FROM {} {}", from, is_one_of({"sqlite"}) ? "LIMIT 1024" : "WHERE 1 = 0"),
        [&](arrow::RecordBatchReader& reader) -> Status {
          relation.columns.assign_range(std::views::transform(reader.schema()->fields(), column_of));
          while (TRY_ARROW(reader.Next())) {
          }
          return {};
        }));
    return relation;
  }

  // The tables of the connection's own catalog, as GetObjects tells of them; at least `only`, if that is
  // given.
  Result<std::map<TableRef, Json>> objects(const TableRef* only) {
    const std::string own = option(ADBC_CONNECTION_OPTION_CURRENT_CATALOG);
    const auto or_any = [](const std::string& name) { return name.empty() ? nullptr : name.c_str(); };
    ArrowArrayStream stream{};
    TRY(call(AdbcConnectionGetObjects, raw(), ADBC_OBJECT_DEPTH_ALL, or_any(own),
             only ? or_any(only->schema) : nullptr, only ? or_any(only->name) : nullptr, nullptr, nullptr,
             &stream));
    std::map<TableRef, Json> tables;
    for (const Json& catalog : TRY(rows_as_json(stream))) {
      if (!own.empty() && text_in(catalog, "catalog_name") != own) continue;  // the filters are patterns
      for (const Json& schema : list_in(catalog, "catalog_db_schemas")) {
        for (const Json& table : list_in(schema, "db_schema_tables"))
          tables[{text_in(schema, "db_schema_name"), text_in(table, "table_name")}] = table;
      }
    }
    return tables;
  }

  std::shared_ptr<query::ConnectionHandle> handle_;
  std::string vendor_;  // has its name, in small letters
};

}  // namespace

Result<std::unique_ptr<Connection>> open(const Settings& settings, const std::string& url) {
  // A bare name is for the driver manager to find.
  std::error_code ignored;
  const auto file =
      std::filesystem::absolute(std::filesystem::path(settings.project_folder) / settings.driver, ignored);
  const bool is_file = settings.driver.contains('/') || std::filesystem::is_regular_file(file, ignored);
  std::vector<std::pair<std::string, std::string>> options{
      {"driver", is_file ? file.string() : settings.driver}};
  if (!url.empty()) options.emplace_back("uri", url);
  for (const auto& [key, value] : settings.options) options.emplace_back(key, TRY(value.reveal()));

  const auto database = std::make_shared<query::Handle<AdbcDatabase, AdbcDatabaseRelease>>();
  auto connection = std::make_shared<query::ConnectionHandle>(database);
  const auto start = [&]() -> Status {
    TRY(call(AdbcDatabaseNew, &database->raw));
    for (const auto& [key, value] : options)
      TRY(call(AdbcDatabaseSetOption, &database->raw, key.c_str(), value.c_str()));
    TRY(call(AdbcDatabaseInit, &database->raw));
    TRY(call(AdbcConnectionNew, &connection->raw));
    return call(AdbcConnectionInit, &connection->raw, &database->raw);
  };
  TRY(within("cannot connect with the driver " + printable(settings.driver), start()));
  return std::make_unique<Adbc>(std::move(connection));
}

}  // namespace tarn::database::adbc
