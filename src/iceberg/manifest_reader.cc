// Fields are matched by the ids in manifest_schema.cc, never by name or position.

#include "iceberg/manifest_reader.h"

#include <algorithm>
#include <utility>

#include "iceberg/avro.h"
#include "iceberg/damage.h"

namespace tarn::iceberg {
namespace {

using avro::Decoder;
using AvroKind = avro::Schema::Kind;

// Each decode() reads one value that is not null, and returns true, as Decoder::read_record wants.
// A value of another Avro type than the specification gives fails the decoder.
bool expect(Decoder& in, const avro::Schema& schema, AvroKind kind) {
  if (schema.kind != kind) in.mark_failed();
  return !in.failed();
}

template <typename Integer>
  requires std::is_integral_v<Integer>
bool decode(Decoder& in, const avro::Schema& schema, Integer& value) {
  if (schema.kind == AvroKind::kBoolean) {
    value = in.read_raw(1) == "\x01";
  } else if (expect(in, schema, AvroKind::kLong)) {
    const std::int64_t wide = in.read_long();
    value = static_cast<Integer>(wide);
    if (static_cast<std::int64_t>(value) != wide) in.mark_failed();
  }
  return true;
}

// Of rows, bytes or files. Within these bounds they can be added up. Old imports have -1 for unknown.
bool decode_count(Decoder& in, const avro::Schema& schema, std::int64_t& count) {
  constexpr std::int64_t kMaxValue = std::int64_t{1} << 48;
  decode(in, schema, count);
  if (count < -1 || count > kMaxValue) in.mark_failed();
  return true;
}

// Both enumerations in a manifest have the values 0, 1 and 2.
template <typename Enum>
  requires std::is_enum_v<Enum>
bool decode(Decoder& in, const avro::Schema& schema, Enum& value) {
  std::uint64_t number = 0;
  decode(in, schema, number);
  if (number > 2) in.mark_failed();
  value = static_cast<Enum>(number % 3);
  return true;
}

bool decode(Decoder& in, const avro::Schema& schema, std::string& value) {
  if (expect(in, schema, AvroKind::kBytes)) value = in.read_bytes();
  return true;
}

template <typename T>
bool decode(Decoder& in, const avro::Schema& schema, std::optional<T>& value) {
  return decode(in, schema, value.emplace());
}

bool decode(Decoder& in, const avro::Schema& schema, PartitionSummary& summary) {
  in.read_record(schema, [&](int id, const avro::Schema& field) {
    switch (id) {
      case 509: return decode(in, field, summary.contains_null);
      case 518: return decode(in, field, summary.contains_nan);
      case 510: return decode(in, field, summary.lower_bound);
      case 511: return decode(in, field, summary.upper_bound);
      default: return false;
    }
  });
  return true;
}

template <typename T>
bool decode(Decoder& in, const avro::Schema& schema, std::vector<T>& values) {
  if (expect(in, schema, AvroKind::kArray)) {
    in.read_items([&] { decode(in, schema.children[0], values.emplace_back()); });
  }
  return true;
}

template <typename T>
bool decode(Decoder& in, const avro::Schema& schema, PerColumn<T>& values) {
  if (!expect(in, schema, AvroKind::kArray)) return true;
  const std::vector<avro::Schema>& pair = schema.children[0].children;
  if (pair.size() != 2) in.mark_failed();
  in.read_items([&] {
    int column = 0;
    decode(in, pair[0], column);
    decode(in, pair[1], values[column]);
  });
  return true;
}

// Null if it is no value of the type.
Literal decode_literal(Decoder& in, const avro::Schema& schema, const Type& type) {
  const auto read_bytes = [&] {
    return schema.kind == AvroKind::kFixed ? in.read_raw(static_cast<std::int64_t>(schema.size))
                                           : in.read_bytes();
  };
  const bool is_bytes = schema.kind == AvroKind::kBytes || schema.kind == AvroKind::kFixed;
  switch (type.kind) {
    case TypeKind::kBoolean:
      return schema.kind == AvroKind::kBoolean ? from_bytes(in.read_raw(1), type) : Literal();
    case TypeKind::kInt:
    case TypeKind::kDate: {
      std::int32_t narrow = 0;
      decode(in, schema, narrow);
      return std::int64_t{narrow};
    }
    case TypeKind::kLong:
    case TypeKind::kTime:
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampNs:
    case TypeKind::kTimestampTzNs:
    case TypeKind::kTimestampTz: return schema.kind == AvroKind::kLong ? Literal(in.read_long()) : Literal();
    case TypeKind::kUnknown:  // such values are only compared with each other
      if (schema.kind == AvroKind::kLong) return std::to_string(in.read_long());
      return is_bytes ? Literal(std::string(read_bytes())) : Literal();
    case TypeKind::kDouble:
      if (schema.kind == AvroKind::kDouble) return from_bytes(in.read_raw(sizeof(double)), type);
      [[fallthrough]];  // it was a float when this was written
    case TypeKind::kFloat:
      return schema.kind == AvroKind::kFloat ? from_bytes(in.read_raw(sizeof(float)), type) : Literal();
    case TypeKind::kDecimal: {
      const std::string_view bytes = is_bytes ? read_bytes() : "";
      const bool fits = bytes.size() <= sizeof(Int128) &&
                        std::ssize(to_big_endian(from_big_endian(bytes))) <= decimal_bytes(type.precision);
      return fits ? from_bytes(bytes, type) : Literal();
    }
    default: {
      const std::string_view bytes = is_bytes ? read_bytes() : "";
      return is_bytes && (type.length == 0 || std::ssize(bytes) == type.length) ? from_bytes(bytes, type)
                                                                                : Literal();
    }
  }
}

void decode_partition(Decoder& in, const avro::Schema& schema, const BoundSpec& bound, Partition& partition) {
  in.read_record(schema, [&](int id, const avro::Schema& field) {
    const auto& fields = bound.spec.fields;
    const auto position = std::ranges::find(fields, id, &PartitionField::field_id) - fields.begin();
    if (position == std::ssize(fields)) return false;
    partition[position] = decode_literal(in, field, bound.result_types[position]);
    if (is_null(partition[position])) in.mark_failed();
    return true;
  });
}

// Once the partition rules the file out, its other fields are skipped. Returns whether it may match.
bool decode_file(Decoder& in, const avro::Schema& schema, const BoundSpec& spec,
                 const Predicate& on_partitions, DataFile& file) {
  bool may_match = true;
  in.read_record(schema, [&](int id, const avro::Schema& field) {
    if (!may_match) return false;
    switch (id) {
      case 134: return decode(in, field, file.content);
      case 100: return decode(in, field, file.path);
      case 101: return decode(in, field, file.format);
      case 102:
        decode_partition(in, field, spec, file.partition);
        may_match = on_partitions.may_match(file.partition, spec);
        return true;
      case 103: return decode_count(in, field, file.record_count);
      case 104: return decode_count(in, field, file.size);
      case 108: return decode(in, field, file.column_sizes);
      case 109: return decode(in, field, file.value_counts);
      case 110: return decode(in, field, file.null_counts);
      case 137: return decode(in, field, file.nan_counts);
      case 125: return decode(in, field, file.lower_bounds);
      case 128: return decode(in, field, file.upper_bounds);
      case 131: return decode(in, field, file.key_metadata);
      case 132: return decode(in, field, file.split_offsets);
      case 135: return decode(in, field, file.equality_ids);
      case 140: return decode(in, field, file.sort_order_id);
      case 143: return decode(in, field, file.referenced_data_file);
      case 144: return decode_count(in, field, file.content_offset.emplace());
      case 145: return decode_count(in, field, file.content_size.emplace());
      default: return false;
    }
  });
  return may_match;
}

std::optional<ManifestEntry> decode_entry(Decoder& in, const avro::Schema& schema, const Manifest& manifest,
                                          const BoundSpec& spec, const Predicate& on_partitions) {
  bool may_match = true;
  ManifestEntry entry{
      .snapshot_id = manifest.added_snapshot_id,
      .sequence_number = manifest.sequence_number,
      .file_sequence_number = manifest.sequence_number,
      .file = {.spec_id = manifest.spec_id, .partition = Partition(spec.result_types.size())}};
  in.read_record(schema, [&](int id, const avro::Schema& field) {
    switch (id) {
      case 0: return decode(in, field, entry.status);
      case 1: return decode(in, field, entry.snapshot_id);
      case 3: return decode(in, field, entry.sequence_number);
      case 4: return decode(in, field, entry.file_sequence_number);
      case 2: may_match = decode_file(in, field, spec, on_partitions, entry.file); return true;
      default: return false;
    }
  });
  if (!may_match) return std::nullopt;
  if (entry.file.path.empty()) in.mark_failed();
  return entry;
}

Manifest decode_manifest(Decoder& in, const avro::Schema& schema) {
  constexpr Manifest::Tally kUnknown{-1, -1};
  Manifest manifest{.added = kUnknown, .existing = kUnknown, .deleted = kUnknown};
  in.read_record(schema, [&](int id, const avro::Schema& field) {
    switch (id) {
      case 500: return decode(in, field, manifest.path);
      case 501: return decode_count(in, field, manifest.length);
      case 502: return decode(in, field, manifest.spec_id);
      case 517: return decode(in, field, manifest.holds_deletes);
      case 515: return decode(in, field, manifest.sequence_number);
      case 516: return decode(in, field, manifest.min_sequence_number);
      case 503: return decode(in, field, manifest.added_snapshot_id);
      case 504: return decode_count(in, field, manifest.added.files);
      case 505: return decode_count(in, field, manifest.existing.files);
      case 506: return decode_count(in, field, manifest.deleted.files);
      case 512: return decode(in, field, manifest.added.rows);
      case 513: return decode(in, field, manifest.existing.rows);
      case 514: return decode(in, field, manifest.deleted.rows);
      case 507: return decode(in, field, manifest.partitions.emplace());
      default: return false;
    }
  });
  if (manifest.path.empty()) in.mark_failed();
  for (Manifest::Tally* tally : {&manifest.added, &manifest.existing, &manifest.deleted}) {
    if (tally->files >= 0 && tally->rows >= 0) continue;
    manifest.has_tallies = false;
    *tally = {};
  }
  return manifest;
}

// What a list would say of a manifest that the snapshot names itself.
Result<Manifest> describe_manifest(ObjectStore& store, const Snapshot& snapshot, const std::string& path) {
  const std::string bytes = TRY(read_table_file(store, path));
  const auto skip = [](Decoder& in, const avro::Schema& schema) { in.skip(schema); };
  avro::Header header = TRY(or_damaged(path, avro::read_container(bytes, skip)));
  const auto spec_id = parse_integer(header.try_emplace("partition-spec-id", "0").first->second);
  if (!spec_id || !std::in_range<int>(*spec_id)) return damaged(path, "its partition spec's id is no number");
  return Manifest{.path = path,
                  .length = std::ssize(bytes),
                  .spec_id = static_cast<int>(*spec_id),
                  .added_snapshot_id = snapshot.id,
                  .has_tallies = false};
}

}  // namespace

Result<std::vector<ManifestEntry>> read_manifest(ObjectStore& store, const TableMetadata& table,
                                                 const Manifest& manifest) {
  return read_matching_entries(store, manifest, TRY(table.bind(manifest.spec_id)), {});
}

Status complete_tallies(ObjectStore& store, const TableMetadata& table, Manifest& manifest) {
  if (manifest.has_tallies) return {};
  const std::vector<ManifestEntry> entries = TRY(read_manifest(store, table, manifest));
  manifest.added = manifest.existing = manifest.deleted = {};
  for (const ManifestEntry& entry : entries) manifest.count(entry);
  manifest.has_tallies = true;
  return {};
}

Result<std::vector<ManifestEntry>> read_matching_entries(ObjectStore& store, const Manifest& manifest,
                                                         const BoundSpec& spec,
                                                         const Predicate& on_partitions) {
  std::vector<ManifestEntry> entries;
  std::int64_t count = 0;
  const auto read = [&](Decoder& in, const avro::Schema& schema) {
    ++count;
    if (auto entry = decode_entry(in, schema, manifest, spec, on_partitions)) {
      entries.push_back(std::move(*entry));
    }
  };
  TRY(or_damaged(manifest.path, avro::read_container(TRY(read_table_file(store, manifest.path)), read)));
  // A file that is cut between blocks is still valid Avro. Its listed length would not tell, since Spark's
  // rewrite_table_path leaves that stale.
  if (const std::int64_t listed = manifest.live_files() + manifest.deleted.files; count < listed) {
    return damaged(manifest.path, fmt::format("it is cut short, to {} of its {} entries", count, listed));
  }
  return entries;
}

Result<std::vector<Manifest>> read_manifest_list(ObjectStore& store, const Snapshot* snapshot) {
  std::vector<Manifest> manifests;
  if (!snapshot) return manifests;
  if (snapshot->manifest_list.empty()) {
    for (const std::string& path : snapshot->manifests) {
      manifests.push_back(TRY(describe_manifest(store, *snapshot, path)));
    }
    return manifests;
  }
  const auto read = [&](Decoder& in, const avro::Schema& schema) {
    manifests.push_back(decode_manifest(in, schema));
  };
  const std::string& uri = snapshot->manifest_list;
  TRY(or_damaged(uri, avro::read_container(TRY(read_table_file(store, uri)), read)));
  // A file that is cut just after its header is still valid Avro.
  if (manifests.empty() && snapshot->count("total-data-files") > 0) {
    return damaged(uri, "it is cut short, and lists no manifest");
  }
  return manifests;
}

}  // namespace tarn::iceberg
