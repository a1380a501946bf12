#include "query/row_count.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/numbers.h"
#include "datafile/deletes.h"
#include "query/duckdb.h"
#include "query/s3_reading.h"
#include "query/scan_sql.h"

namespace tarn::query {
namespace {

using iceberg::LiveFile;
using iceberg::Scan;
using iceberg::Snapshot;
using iceberg::TableMetadata;
using Counts = std::vector<std::int64_t>;

// Totals are optional, and each adds to the last. After a snapshot that has none, PyIceberg starts from zero.
bool summary_is_exact(const TableMetadata& table) {
  const Snapshot& current = *table.current_snapshot();
  return current.count("total-delete-files") == 0 && current.count("added-delete-files").value_or(0) == 0 &&
         std::ranges::all_of(table.snapshots,
                             [](const Snapshot& one) { return one.count("total-records").has_value(); });
}

std::map<std::string_view, std::size_t> indexes_by_path(const Scan& scan) {
  std::map<std::string_view, std::size_t> indexes;
  for (std::size_t i = 0; i < scan.data.size(); ++i) indexes[scan.data[i].path] = i;
  return indexes;
}

Result<Counts> count_without_positions(ObjectStore& store, const Scan& scan) {
  const std::vector<iceberg::PositionSet> deleted = TRY(iceberg::deleted_positions(store, scan));
  Counts counts(scan.data.size());
  for (std::size_t i = 0; i < counts.size(); ++i) counts[i] = scan.data[i].record_count - deleted[i].size();
  return counts;
}

Result<Counts> count_by_query(ObjectStore& store, const TableMetadata& table, const Scan& scan) {
  const auto connection = TRY(Connection::open(Connection::Memory::kLittle));
  TRY(allow_reading(*connection, store, table.location));
  const std::string rows = TRY(scan_sql(store, table, scan, true, std::set<int>()));
  const auto indexes = indexes_by_path(scan);
  Counts counts(scan.data.size());
  for (const TextRow& row :
       TRY(connection->fetch(fmt::format("SELECT {}, count(*) FROM ({}) GROUP BY 1", kFileColumn, rows)))) {
    const auto found = indexes.find(row[0].value_or(""));
    if (found == indexes.end()) return fail("the table has no file {}", row[0].value_or(""));
    counts[found->second] = row[1].and_then(parse_integer).value_or(0);
  }
  return counts;
}

}  // namespace

Result<std::int64_t> count_rows(ObjectStore& store, const TableMetadata& table) {
  if (!table.current_snapshot()) return 0;
  if (summary_is_exact(table)) return table.current_snapshot()->count("total-records").value_or(0);
  const Scan scan = TRY(iceberg::plan_scan(store, table));
  return std::ranges::fold_left(TRY(count_rows_by_file(store, table, scan)), std::int64_t{0}, std::plus());
}

Result<Counts> count_rows_by_file(ObjectStore& store, const TableMetadata& table, const Scan& scan) {
  return std::ranges::contains(scan.deletes, iceberg::FileContent::kEqualityDeletes, &LiveFile::content)
             ? count_by_query(store, table, scan)
             : count_without_positions(store, scan);
}

}  // namespace tarn::query
