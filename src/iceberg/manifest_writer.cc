#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "iceberg/avro.h"
#include "iceberg/manifest.h"
#include "iceberg/manifest_schema.h"
#include "iceberg/metadata_json.h"

namespace tarn::iceberg {
namespace {

using avro::Encoder;

void encode(Encoder& out, std::int64_t value) { out.write_long(value); }
void encode(Encoder& out, bool value) { out.write_boolean(value); }
void encode(Encoder& out, const std::string& value) { out.write_bytes(value); }

template <typename T>
void encode(Encoder& out, const std::optional<T>& value) {
  if (out.write_present(value.has_value())) encode(out, *value);
}

template <typename T>
void encode(Encoder& out, const PerColumn<T>& values) {
  out.write_present(true);
  out.write_array(values, [&](const auto& entry) {
    out.write_long(entry.first);
    encode(out, entry.second);
  });
}

void encode(Encoder& out, const std::vector<std::int64_t>& values) {
  if (out.write_present(!values.empty())) {
    out.write_array(values, [&](std::int64_t value) { out.write_long(value); });
  }
}

void encode(Encoder& out, const Literal& value, const Type& type) {
  if (!out.write_present(!is_null(value))) return;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    out.write_long(*integer);
  } else if (const auto* unscaled = std::get_if<Int128>(&value)) {
    out.write_raw(to_big_endian(*unscaled, decimal_bytes(type.precision)));
  } else if (type.kind == TypeKind::kString || type.kind == TypeKind::kBinary) {
    out.write_bytes(std::get<std::string>(value));
  } else {
    out.write_raw(to_bytes(value, type));
  }
}

bool has_own_number(const ManifestEntry& entry, std::int64_t number) {
  return entry.status != EntryStatus::kAdded || number != 0;
}

void encode(Encoder& out, const ManifestEntry& entry, const BoundSpec& spec) {
  out.write_long(std::to_underlying(entry.status));
  encode(out, std::optional(entry.snapshot_id));
  for (const std::int64_t number : {entry.sequence_number, entry.file_sequence_number}) {
    if (out.write_present(has_own_number(entry, number))) out.write_long(number);
  }
  const DataFile& file = entry.file;
  out.write_long(std::to_underlying(file.content));
  out.write_bytes(file.path);
  out.write_bytes(file.format);
  for (std::size_t i = 0; i < file.partition.size(); ++i) {
    encode(out, file.partition[i], spec.result_types[i]);
  }
  out.write_long(file.record_count);
  out.write_long(file.size);
  for (const auto* counts : {&file.column_sizes, &file.value_counts, &file.null_counts, &file.nan_counts}) {
    encode(out, *counts);
  }
  encode(out, file.lower_bounds);
  encode(out, file.upper_bounds);
  encode(out, file.key_metadata);
  encode(out, file.split_offsets);
  encode(out, file.equality_ids);
  encode(out, file.sort_order_id);
  encode(out, file.referenced_data_file);
}

void encode(Encoder& out, const Manifest& manifest) {
  out.write_bytes(manifest.path);
  for (const std::int64_t number : std::initializer_list<std::int64_t>{
           manifest.length, manifest.spec_id, manifest.holds_deletes, manifest.sequence_number,
           manifest.min_sequence_number, manifest.added_snapshot_id, manifest.added.files,
           manifest.existing.files, manifest.deleted.files, manifest.added.rows, manifest.existing.rows,
           manifest.deleted.rows}) {
    out.write_long(number);
  }
  if (!out.write_present(manifest.partitions.has_value())) return;
  out.write_array(*manifest.partitions, [&](const PartitionSummary& summary) {
    encode(out, summary.contains_null);
    encode(out, summary.contains_nan);
    encode(out, summary.lower_bound);
    encode(out, summary.upper_bound);
  });
}

// Iceberg's order, in which -0.0 comes before 0.0.
bool precedes(const Literal& a, const Literal& b) {
  const auto* number = std::get_if<double>(&a);
  return number ? std::strong_order(*number, std::get<double>(b)) < 0 : a < b;
}

PartitionSummary summarize(std::span<const ManifestEntry> entries, std::size_t position, const Type& type) {
  PartitionSummary summary{.contains_nan = false};
  const Literal* least = nullptr;
  const Literal* greatest = nullptr;
  for (const ManifestEntry& entry : entries) {
    const Literal& value = entry.file.partition[position];
    if (is_null(value)) {
      summary.contains_null = true;
    } else if (is_nan(value)) {
      summary.contains_nan = true;
    } else {
      if (!least || precedes(value, *least)) least = &value;
      if (!greatest || precedes(*greatest, value)) greatest = &value;
    }
  }
  if (least) {
    summary.lower_bound = to_bytes(*least, type);
    summary.upper_bound = to_bytes(*greatest, type);
  }
  return summary;
}

}  // namespace

void Manifest::count(const ManifestEntry& entry) {
  Tally& tally = *std::array{&existing, &added, &deleted}[std::to_underlying(entry.status)];
  ++tally.files;
  tally.rows += entry.file.record_count;
}

Result<Manifest> write_manifest(ObjectStore& store, const TableMetadata& table, const Snapshot& snapshot,
                                std::span<const ManifestEntry> entries, const std::string& path) {
  TRY(table.check_writable());
  Manifest manifest{
      .path = path.empty() ? fmt::format("{}/metadata/{}-m0.avro", table.location, random_uuid()) : path,
      .spec_id = entries.front().file.spec_id,
      .holds_deletes = entries.front().file.content != FileContent::kData,
      .sequence_number = snapshot.sequence_number,
      .min_sequence_number = snapshot.sequence_number,
      .added_snapshot_id = snapshot.id};
  const BoundSpec spec = TRY(table.bind(manifest.spec_id));
  Encoder out;
  for (const ManifestEntry& entry : entries) {
    encode(out, entry, spec);
    manifest.count(entry);
    if (entry.status != EntryStatus::kDeleted && has_own_number(entry, entry.sequence_number)) {
      manifest.min_sequence_number = std::min(manifest.min_sequence_number, entry.sequence_number);
    }
  }
  // As in a data file, a UUID's bounds would mislead Java; and to it, a summary without bounds is all nulls.
  if (!std::ranges::contains(spec.result_types, TypeKind::kUuid, &Type::kind)) manifest.partitions.emplace();
  for (std::size_t i = 0; manifest.partitions && i < spec.result_types.size(); ++i) {
    manifest.partitions->push_back(summarize(entries, i, spec.result_types[i]));
  }

  const avro::Header header{{"schema", dump(encode(table.schema()))},
                            {"schema-id", std::to_string(table.current_schema_id)},
                            {"partition-spec", dump(encode(spec.spec).at("fields"))},
                            {"partition-spec-id", std::to_string(manifest.spec_id)},
                            {"format-version", std::to_string(kFormatVersion)},
                            {"content", manifest.holds_deletes ? "deletes" : "data"}};
  const std::string bytes =
      TRY(avro::write_container(manifest_entry_schema(spec), header, out.bytes(), std::ssize(entries)));
  TRY(store.put(manifest.path, bytes));
  manifest.length = std::ssize(bytes);
  return manifest;
}

Status write_manifest_list(ObjectStore& store, const Snapshot& snapshot,
                           std::span<const Manifest> manifests) {
  Encoder out;
  for (const Manifest& manifest : manifests) {
    if (!manifest.has_tallies) return fail("the entries of {} have not been counted", manifest.path);
    encode(out, manifest);
  }
  const avro::Header header{
      {"snapshot-id", std::to_string(snapshot.id)},
      {"parent-snapshot-id", snapshot.parent_id ? std::to_string(*snapshot.parent_id) : "null"},
      {"sequence-number", std::to_string(snapshot.sequence_number)},
      {"format-version", std::to_string(kFormatVersion)}};
  return store.put(snapshot.manifest_list, TRY(avro::write_container(manifest_list_schema(), header,
                                                                     out.bytes(), std::ssize(manifests))));
}

}  // namespace tarn::iceberg
