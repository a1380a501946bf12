#include "maintenance/maintained_tables.h"

#include <algorithm>
#include <set>

#include "run/signal.h"
#include "table/loaded_record.h"
#include "table/system_table.h"

namespace tarn {
namespace {

bool asks_for_a_layout(const iceberg::TableMetadata& table) {
  return !table.sort_order().fields.empty() ||
         std::ranges::any_of(table.properties, [](const auto& property) {
           // Iceberg's Java library sets this one on every table, and Tarn writes the same.
           const bool is_usual =
               property.first == "write.parquet.compression-codec" && property.second == "zstd";
           return !is_usual &&
                  (property.first.starts_with("write.parquet.") ||
                   property.first.starts_with("write.metadata.metrics.") ||
                   property.first.starts_with("write.object-storage.") ||
                   property.first == "write.format.default" || property.first == "write.data.path" ||
                   property.first == "write.target-file-size-bytes");
         });
}

}  // namespace

Result<std::vector<MaintainedTable>> maintained_tables(const Lake& lake) {
  const std::vector<TableName> names = TRY(lake.catalog.list_tables(kMainBranch));
  std::set<TableName> own{signals_table()};
  std::set<TableName> laid_out;
  std::set<TableName> read_only;
  for (const TableName& name : names) {
    const auto table = lake.catalog.find_table(kMainBranch, name);
    if (failed_with(table, ErrorKind::kTransient)) return std::unexpected(table.error());
    // Tarn has not written an outside table that it cannot read.
    if (!table || !*table) continue;
    if (!(*table)->metadata.is_writable()) read_only.insert(name);
    if (asks_for_a_layout((*table)->metadata)) laid_out.insert(name);
    if (const auto record = LoadedRecord::of(lake.runs, *table); !record || record->ids().empty()) continue;
    own.insert(name);
    own.insert_range(companions_of(name, (*table)->metadata.properties));
  }
  std::vector<MaintainedTable> tables;
  for (const TableName& name : names) {
    if (read_only.contains(name)) continue;
    if (own.contains(name) || lake.builtin)
      tables.push_back({name, own.contains(name) || !laid_out.contains(name)});
  }
  return tables;
}

}  // namespace tarn
