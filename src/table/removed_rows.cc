#include "table/removed_rows.h"
#include <algorithm>
#include <ranges>
#include <set>
#include "base/text.h"
#include "iceberg/delete_target.h"
#include "query/scan_sql.h"

namespace tarn {

Result<std::string> removed_rows(const PendingSnapshot& pending, const std::vector<std::string>& columns) {
  const iceberg::FileChanges changes = pending.changes();
  const iceberg::Scan before = TRY(plan_scan(pending.store(), pending.table()));
  const std::set<std::string_view> gone(std::from_range,
                                        std::views::transform(changes.removed, &iceberg::LiveFile::path));
  std::set<std::string_view> marked;
  std::vector<std::string> delete_files;
  for (const iceberg::DataFile& file : changes.added) {
    if (file.content == iceberg::FileContent::kData) continue;
    marked.insert(delete_target(file));
    delete_files.push_back(TRY(query::quote_path(file.path)));
  }
  // As they were, and so through a snapshot with no changes.
  const auto rows_in = [&](const std::set<std::string_view>& paths) {
    iceberg::Scan scan{{}, before.deletes};
    std::ranges::copy_if(before.data, std::back_inserter(scan.data),
                         [&](const iceberg::LiveFile& file) { return paths.contains(file.path); });
    return PendingSnapshot(pending.store(), pending.table()).rows_of(scan, columns);
  };
  if (marked.empty()) return rows_in(gone);
  return fmt::format(
      "(FROM {} UNION ALL SELECT t.* FROM {} t SEMI JOIN read_parquet([{}], hive_partitioning = false) d ON "
      "d.pos = t.{} AND d.file_path = t.{})",
      TRY(rows_in(gone)), TRY(rows_in(marked)), join(delete_files, ", "), query::kRowColumn,
      query::kFileColumn);
}

}  // namespace tarn
