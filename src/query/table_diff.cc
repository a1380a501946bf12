#include "query/table_diff.h"

#include <algorithm>
#include <ranges>

#include "base/json.h"
#include "base/numbers.h"
#include "base/text.h"
#include "datafile/deletes.h"
#include "query/duckdb.h"
#include "query/s3_reading.h"
#include "query/scan_sql.h"

namespace tarn::query {
namespace {

// A Puffin file may hold several vectors.
auto identity_of(const iceberg::LiveFile& file) { return std::pair(file.path, file.content_offset); }

std::vector<iceberg::LiveFile> only_in(const iceberg::Scan& one, const iceberg::Scan& other) {
  const std::set known(std::from_range, std::views::transform(other.deletes, identity_of));
  return {std::from_range, std::views::filter(one.deletes, [&](const auto& file) {
            return !known.contains(identity_of(file));
          })};
}

// Those whose rows are the same on both sides.
void drop_shared_files(iceberg::Scan& one, iceberg::Scan& other) {
  std::vector<iceberg::LiveFile> changed = only_in(one, other);
  changed.append_range(only_in(other, one));
  const std::set<std::string_view> in_other(std::from_range,
                                            std::views::transform(other.data, &iceberg::LiveFile::path));
  std::set<std::string> shared;
  for (const iceberg::LiveFile& file : one.data) {
    const auto may_reach = [&](const iceberg::LiveFile& deletes) {
      return deletes.content == iceberg::FileContent::kEqualityDeletes ||
             iceberg::positions_may_reach(deletes, file);
    };
    if (in_other.contains(file.path) && std::ranges::none_of(changed, may_reach)) shared.insert(file.path);
  }
  for (iceberg::Scan* scan : {&one, &other}) {
    std::erase_if(scan->data, [&](const iceberg::LiveFile& file) { return shared.contains(file.path); });
  }
}

// A new column with no default was null before. Any other change of one can change a result with no row
// changed.
bool is_comparable(const iceberg::Schema& before, const iceberg::Field& field) {
  const iceberg::Field* old = iceberg::find_field(before.fields, field.name);
  return old ? old->id == field.id && old->type == field.type
             : !before.find(field.id) && field.initial_default.empty();
}

// Fills the table `changed` with the rows that one side has more often than the other.
Status find_changed_rows(Connection& connection, ObjectStore& store,
                         std::array<const iceberg::TableMetadata*, 2> versions,
                         const std::array<iceberg::Scan, 2>& scans, const std::set<std::string>& columns) {
  std::vector<std::string> sides;
  for (const int side : {0, 1}) {
    if (scans[side].data.empty()) continue;
    std::vector<std::string> values{fmt::format("{} AS {}", side == 0 ? -1 : 1, kRowColumn)};
    for (const std::string& name : columns) {
      const bool is_there = iceberg::find_field(versions[side]->schema().fields, name);
      values.push_back(fmt::format("CAST({} AS {}) AS {}", is_there ? quote_name(name) : "NULL",
                                   sql_type(iceberg::find_field(versions[1]->schema().fields, name)->type),
                                   quote_name(name)));
    }
    // No other column is used, and one may be of a type that cannot be read.
    iceberg::CheckedColumns used(std::in_place);
    for (const iceberg::Field& field : versions[side]->schema().fields) {
      if (columns.contains(field.name)) used->insert(field.id);
    }
    TRY(allow_reading(connection, store, versions[side]->location));
    sides.push_back(fmt::format("SELECT {} FROM ({})", join(values, ", "),
                                TRY(scan_sql(store, *versions[side], scans[side], false, used))));
  }
  if (sides.size() == 1) return connection.execute("CREATE VIEW changed AS " + sides[0]);
  std::vector<std::string> outputs(std::from_range, std::views::transform(columns, quote_name));
  outputs.push_back(fmt::format("sum({0}) AS {0}", kRowColumn));
  return connection.execute(
      fmt::format("CREATE TABLE changed AS FROM (SELECT {} FROM ({}) GROUP BY ALL) WHERE {} <> 0",
                  join(outputs, ", "), join(sides, " UNION ALL "), kRowColumn));
}

}  // namespace

Result<Touched> readers_touched(ObjectStore& store, const iceberg::TableMetadata& before,
                                const iceberg::TableMetadata& after, const Readers& readers) {
  std::set<std::string> columns;
  std::map<std::string, std::map<std::vector<std::string>, std::vector<std::int64_t>>> by_condition;
  Ranges all;
  for (const auto& [number, reads] : readers) {
    all.add(number);
    columns.insert_range(reads.columns);
    for (const RowFilter& scan : reads.scans) by_condition[scan.condition][scan.constants].push_back(number);
  }
  for (const std::string& name : columns) {
    const iceberg::Field* field = iceberg::find_field(after.schema().fields, name);
    if (!field || !is_comparable(before.schema(), *field)) return Touched{all, all};
  }
  std::array<iceberg::Scan, 2> scans;
  scans[0] = TRY(iceberg::plan_scan(store, before));
  scans[1] = TRY(iceberg::plan_scan(store, after));
  drop_shared_files(scans[0], scans[1]);
  Touched touched;
  if (scans[0].data.empty() && scans[1].data.empty()) return touched;

  const auto connection = TRY(Connection::open(Connection::Memory::kLittle));
  TRY(find_changed_rows(*connection, store, {&before, &after}, scans, columns));
  for (const auto& [condition, by_constants] : by_condition) {
    const Json lists(std::vector(std::from_range, std::views::keys(by_constants)));
    const std::vector numbers(std::from_range, std::views::values(by_constants));
    for (
        const TextRow& row : TRY(connection->fetch(fmt::format(
            R"(SELECT DISTINCT s.n, sign(r.{}) FROM (SELECT unnest(lists) AS c, generate_subscripts(lists, 1) AS n FROM )"
            R"((SELECT from_json({}, '[["VARCHAR"]]') AS lists)) s, changed r WHERE {})",
            kRowColumn, quote_text(dump(lists)), condition)))) {
      for (const std::int64_t number : numbers.at(*parse_integer(*row[0]) - 1)) {
        (row[1] == "1" ? touched.gained : touched.lost).add(number);
      }
    }
  }
  return touched;
}

Result<Ranges> readers_served(ObjectStore& store, const iceberg::TableMetadata& table,
                              const Readers& readers) {
  iceberg::TableMetadata empty = table;
  empty.refs.clear();
  return TRY(readers_touched(store, empty, table, readers)).gained;
}

}  // namespace tarn::query
