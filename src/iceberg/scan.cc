#include "iceberg/scan.h"

#include <algorithm>
#include <mutex>
#include <tuple>

#include "base/parallel.h"
#include "iceberg/manifest_reader.h"

namespace tarn::iceberg {

Result<Scan> plan_scan(ObjectStore& store, const TableMetadata& table, const Predicate& filter) {
  const std::vector<Manifest> manifests = TRY(read_manifest_list(store, table.current_snapshot()));
  Scan scan;
  std::mutex mutex;
  TRY(parallel_for(manifests.size(), [&](std::size_t index) -> Status {
    const Manifest& manifest = manifests[index];
    const BoundSpec spec = TRY(table.bind(manifest.spec_id));
    const Predicate on_partitions = filter.on_partitions(spec);
    if (!on_partitions.may_match(manifest, spec)) return {};

    for (ManifestEntry& entry : TRY(read_matching_entries(store, manifest, spec, on_partitions))) {
      if (entry.status == EntryStatus::kDeleted) continue;
      // A delete file's bounds tell nothing of the columns that it does not compare.
      const bool is_data = entry.file.content == FileContent::kData;
      if (is_data && !filter.may_match(entry.file, table.schema())) continue;
      const std::scoped_lock lock(mutex);
      (is_data ? scan.data : scan.deletes)
          .push_back({std::move(entry.file), entry.sequence_number, manifest.path});
    }
    return {};
  }));
  std::ranges::sort(scan.data, {},
                    [](const LiveFile& file) { return std::tie(file.sequence_number, file.path); });
  return scan;
}

}  // namespace tarn::iceberg
