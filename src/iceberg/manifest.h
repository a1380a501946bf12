#pragma once

#include <cstdint>
#include <flat_map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "iceberg/partition.h"
#include "iceberg/table_metadata.h"
#include "storage/object_store.h"

namespace tarn::iceberg {

enum class FileContent : std::uint8_t { kData, kPositionDeletes, kEqualityDeletes };

// By field id. What is missing is unknown, not zero.
template <typename T>
using PerColumn = std::flat_map<int, T>;

struct DataFile {
  FileContent content = FileContent::kData;
  std::string path;
  std::string format = "PARQUET";
  int spec_id = 0;
  Partition partition;
  std::int64_t record_count = 0;
  std::int64_t size = 0;
  PerColumn<std::int64_t> column_sizes;
  PerColumn<std::int64_t> value_counts;
  PerColumn<std::int64_t> null_counts;
  PerColumn<std::int64_t> nan_counts;
  PerColumn<std::string> lower_bounds;
  PerColumn<std::string> upper_bounds;
  std::optional<std::string> key_metadata;
  std::vector<std::int64_t> split_offsets;
  std::vector<std::int64_t> equality_ids;
  std::optional<std::int64_t> sort_order_id;
  std::optional<std::string> referenced_data_file;
  // Where a deletion vector is in its Puffin file, which may hold several.
  std::optional<std::int64_t> content_offset;
  std::optional<std::int64_t> content_size;

  bool operator==(const DataFile&) const = default;
};

enum class EntryStatus : std::uint8_t { kExisting, kAdded, kDeleted };

struct ManifestEntry {
  EntryStatus status = EntryStatus::kAdded;
  std::int64_t snapshot_id = 0;
  // An added entry with none of its own inherits them from the manifest list. Reading fills them in.
  std::int64_t sequence_number = 0;
  std::int64_t file_sequence_number = 0;
  DataFile file;

  bool operator==(const ManifestEntry&) const = default;
};

// The values of one partition field in a manifest.
struct PartitionSummary {
  bool contains_null = false;
  std::optional<bool> contains_nan;
  std::optional<std::string> lower_bound;
  std::optional<std::string> upper_bound;

  bool operator==(const PartitionSummary&) const = default;
};

// An entry of a manifest list.
struct Manifest {
  struct Tally {
    std::int64_t files = 0;
    std::int64_t rows = 0;
    bool operator==(const Tally&) const = default;
  };

  std::string path;
  std::int64_t length = 0;
  int spec_id = 0;
  bool holds_deletes = false;
  std::int64_t sequence_number = 0;
  std::int64_t min_sequence_number = 0;
  std::int64_t added_snapshot_id = 0;
  Tally added, existing, deleted;
  std::optional<std::vector<PartitionSummary>> partitions;
  bool has_tallies = true;  // a list from format 1 may leave them out, which does not make them zero

  std::int64_t live_files() const { return added.files + existing.files; }
  void count(const ManifestEntry& entry);
  bool operator==(const Manifest&) const = default;
};

// `entries` is not empty, and all of them have one spec and are either data or deletes. With no `path`,
// it gets a new one in the table's folder.
Result<Manifest> write_manifest(ObjectStore& store, const TableMetadata& table, const Snapshot& snapshot,
                                std::span<const ManifestEntry> entries, const std::string& path = "");
Result<std::vector<ManifestEntry>> read_manifest(ObjectStore& store, const TableMetadata& table,
                                                 const Manifest& manifest);

// Counts the entries of a manifest whose list has no tallies.
Status complete_tallies(ObjectStore& store, const TableMetadata& table, Manifest& manifest);

// Writes to snapshot.manifest_list. Each manifest must have its tallies.
Status write_manifest_list(ObjectStore& store, const Snapshot& snapshot, std::span<const Manifest> manifests);
// Empty for a null snapshot.
Result<std::vector<Manifest>> read_manifest_list(ObjectStore& store, const Snapshot* snapshot);

}  // namespace tarn::iceberg
