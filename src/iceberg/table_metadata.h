#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "iceberg/partition.h"
#include "iceberg/schema.h"

namespace tarn::iceberg {

constexpr int kFormatVersion = 2;  // the only one that Tarn writes
constexpr int kMaxReadFormatVersion = 3;
constexpr auto kMainRef = "main";

using Properties = std::map<std::string, std::string, std::less<>>;

struct Snapshot {
  std::int64_t id = 0;
  std::optional<std::int64_t> parent_id;
  std::int64_t sequence_number = 0;
  std::int64_t timestamp_ms = 0;
  std::string manifest_list;
  Properties summary;
  std::optional<int> schema_id;
  std::vector<std::string> manifests;  // format 1 may name them here, and have no `manifest_list`

  std::string_view operation() const;
  std::optional<std::int64_t> count(std::string_view summary_key) const;
};

struct SnapshotRef {
  std::int64_t snapshot_id = 0;
  std::string type = "branch";
  std::map<std::string, std::int64_t> retention;  // "max-ref-age-ms" and the like
};

// Tarn keeps sort orders, statistics and encryption keys for other engines, and acts on none.
struct SortField {
  int source_id = 0;
  Transform transform;
  bool descending = false;
  bool nulls_first = false;

  bool operator==(const SortField&) const = default;
};

struct SortOrder {
  int id = 0;
  std::vector<SortField> fields;

  bool operator==(const SortOrder&) const = default;
};

struct StatisticsFile {
  bool of_partitions = false;
  std::int64_t snapshot_id = 0;
  std::string path;
  std::string json;  // the whole entry
};

// The content of a metadata.json file.
struct TableMetadata {
  struct SnapshotLogEntry {
    std::int64_t timestamp_ms;
    std::int64_t snapshot_id;
  };
  struct MetadataLogEntry {
    std::int64_t timestamp_ms;
    std::string file;
  };

  std::string uuid;
  std::string location;
  std::int64_t last_sequence_number = 0;
  std::int64_t last_updated_ms = 0;
  int last_column_id = 0;
  std::vector<Schema> schemas;
  int current_schema_id = 0;
  std::vector<PartitionSpec> specs;
  int default_spec_id = 0;
  int last_partition_id = kNoPartitionFieldId;
  std::vector<SortOrder> sort_orders;
  int default_sort_order_id = 0;
  Properties properties;
  std::vector<Snapshot> snapshots;
  std::map<std::string, SnapshotRef, std::less<>> refs;
  std::vector<SnapshotLogEntry> snapshot_log;
  std::vector<MetadataLogEntry> metadata_log;
  std::vector<StatisticsFile> statistics;
  std::map<std::string, std::string> encryption_keys;  // JSON text, by id
  int format_version = kFormatVersion;

  // Of any other format, this struct holds only what a reader needs, so writing it would lose the rest.
  bool is_writable() const { return format_version == kFormatVersion; }
  Status check_writable() const;

  // These three exist in all metadata that was parsed or that passed through apply().
  const Schema& schema() const { return *find_schema(current_schema_id); }
  const PartitionSpec& spec() const { return *find_spec(default_spec_id); }
  const SortOrder& sort_order() const;

  const Schema* find_schema(int id) const;
  const PartitionSpec* find_spec(int id) const;
  const Snapshot* find_snapshot(std::optional<std::int64_t> id) const;
  std::optional<std::int64_t> snapshot_id_of(std::string_view ref) const;
  const Snapshot* current_snapshot() const { return find_snapshot(snapshot_id_of(kMainRef)); }

  // A column by id: as it is now, or else as it last was.
  const Field* find_field(int id) const;
  Result<BoundSpec> bind(int spec_id) const;
  // Whether the current schema has every column that the spec is made from.
  bool has_sources(const PartitionSpec& spec) const;

  bool is_named_by_ref(const Snapshot& snapshot) const;
  // It spares the snapshots that a ref names, and touches no file.
  void remove_snapshots(const std::function<bool(const Snapshot&)>& is_unwanted);
};

}  // namespace tarn::iceberg
