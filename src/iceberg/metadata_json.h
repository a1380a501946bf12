#pragma once

// Table metadata in the JSON of the Iceberg specification.

#include <string>
#include <string_view>

#include "base/json.h"
#include "iceberg/table_metadata.h"

namespace tarn::iceberg {

// Only for a table that is_writable().
Json encode(const TableMetadata& metadata);
Json encode(const Schema& schema);
Json encode(const PartitionSpec& spec);
Json encode(const SortOrder& order);
Json encode(const Snapshot& snapshot);
Json encode(const SnapshotRef& ref);

// The text of a metadata file. Its last key is a checksum, which other engines ignore and parse_metadata()
// checks.
std::string format_metadata(const TableMetadata& metadata);
// Of a metadata file, gzipped or not.
Result<TableMetadata> parse_metadata(std::string_view bytes);

// As for read_json(), a missing or mistyped key throws. An id that a request may leave out is then 0.
Result<TableMetadata> decode_metadata(const Json& given);
Result<Schema> decode_schema(const Json& json, int format_version = kFormatVersion);
Result<PartitionSpec> decode_spec(const Json& json, int format_version = kFormatVersion);
Result<SortOrder> decode_sort_order(const Json& json, int format_version = kFormatVersion);
Result<std::string> decode_uuid(const Json& json);
Snapshot decode_snapshot(const Json& json);
SnapshotRef decode_ref(const Json& json);
StatisticsFile decode_statistics(const Json& json, bool of_partitions);

}  // namespace tarn::iceberg
