#include "iceberg/metadata_json.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "iceberg/format_one.h"
#include "iceberg/json_integers.h"
#include "iceberg/metadata_file.h"

namespace tarn::iceberg {
namespace {

constexpr std::string_view kChecksumMember = R"(,"tarn-checksum":)";

// What closes the object that starts with `text`.
std::string checksum_ending(std::string_view text) {
  return fmt::format(R"({}"{}"}})", kChecksumMember, Checksum::of(text));
}

using iceberg::encode;
Json encode(const Type& type);

Json encode(const std::vector<Field>& fields) {
  Json array = Json::array();
  for (const Field& field : fields) {
    array.push_back(
        {{"id", field.id}, {"name", field.name}, {"required", field.required}, {"type", encode(field.type)}});
    if (!field.doc.empty()) array.back()["doc"] = field.doc;
    if (!field.initial_default.empty()) array.back()["initial-default"] = Json::parse(field.initial_default);
  }
  return array;
}

Json encode(const Type& type) {
  if (!type.is_nested()) return type.text();
  if (type.kind == TypeKind::kStruct) return {{"type", "struct"}, {"fields", encode(type.fields)}};
  Json json{{"type", type.kind == TypeKind::kList ? "list" : "map"}};
  for (const Field& part : type.fields) {
    json[part.name + "-id"] = part.id;
    json[part.name] = encode(part.type);
    if (part.name != "key") json[part.name + "-required"] = part.required;
  }
  return json;
}

Json encode(const TableMetadata::SnapshotLogEntry& entry) {
  return {{"timestamp-ms", entry.timestamp_ms}, {"snapshot-id", entry.snapshot_id}};
}

Json encode(const TableMetadata::MetadataLogEntry& entry) {
  return {{"timestamp-ms", entry.timestamp_ms}, {"metadata-file", entry.file}};
}

template <typename T>
Json encode_all(const std::vector<T>& items) {
  Json array = Json::array();
  for (const T& item : items) array.push_back(encode(item));
  return array;
}

// A type that is not known costs only the queries that use its column.
Result<Type> decode_primitive(const std::string& text, int version) {
  Result<Type> parsed = Type::parse(text);
  if (parsed || version < 3) return parsed;
  for (const TypeKind kind : {TypeKind::kTimestampNs, TypeKind::kTimestampTzNs, TypeKind::kUnknown}) {
    if (Type type{kind}; type.text() == text) return type;
  }
  return Type{.kind = TypeKind::kUnreadable, .name = text};
}

Result<Transform> decode_transform(const Json& field, int version) {
  const std::string text = field.at("transform");
  Result<Transform> parsed = Transform::parse(text);
  if (version < 3 || (parsed && elements(field, "source-ids").size() <= 1)) return parsed;
  return Transform{.kind = Transform::Kind::kUnknown, .unknown_text = text};
}

int decode_source_id(const Json& field, int version) {
  return to_id(version < 3 || field.contains("source-id") ? field.at("source-id")
                                                          : field.at("source-ids").at(0));
}

Result<Type> decode_type(const Json& json, int version, int depth = 0) {
  constexpr int kMaxDepth = 256;
  if (json.is_string()) return decode_primitive(json, version);
  if (depth > kMaxDepth)
    return fail(ErrorKind::kUsage, "the schema is nested over {} levels deep", kMaxDepth);
  const auto kind = json.at("type").get<std::string>();
  if (kind == "struct") {
    Type type{TypeKind::kStruct};
    for (const Json& field : json.at("fields")) {
      type.fields.push_back({to_id(field.at("id")), field.at("name"),
                             TRY(decode_type(field.at("type"), version, depth + 1)), field.at("required"),
                             optional_key<std::string>(field, "doc").value_or("")});
      if (const auto value = field.find("initial-default");
          version != kFormatVersion && value != field.end() && !value->is_null()) {
        type.fields.back().initial_default = dump(*value);
      }
    }
    return type;
  }
  if (kind != "list" && kind != "map") {
    return fail(ErrorKind::kUsage, "the type `{}` is not part of Iceberg v2", excerpt(kind));
  }
  Type type = kind == "list" ? Type::list_of({}) : Type::map_of({}, {});
  for (Field& part : type.fields) {
    part.id = to_id(json.at(part.name + "-id"));
    part.type = TRY(decode_type(json.at(part.name), version, depth + 1));
    part.required = json.value(part.name + "-required", part.required);
  }
  return type;
}

Snapshot decode_snapshot_without_list(Json json) {
  json["manifest-list"] = "";
  Snapshot snapshot = decode_snapshot(json);
  snapshot.manifests = json.at("manifests").get<std::vector<std::string>>();
  return snapshot;
}

}  // namespace

Json encode(const Schema& schema) {
  Json json{{"type", "struct"}, {"schema-id", schema.id}, {"fields", encode(schema.fields)}};
  if (!schema.identifier_field_ids.empty()) json["identifier-field-ids"] = schema.identifier_field_ids;
  return json;
}

Json encode(const PartitionSpec& spec) {
  Json fields = Json::array();
  for (const PartitionField& field : spec.fields) {
    fields.push_back({{"name", field.name},
                      {"transform", field.transform.text()},
                      {"source-id", field.source_id},
                      {"field-id", field.field_id}});
  }
  return {{"spec-id", spec.id}, {"fields", std::move(fields)}};
}

Json encode(const SortOrder& order) {
  Json fields = Json::array();
  for (const SortField& field : order.fields) {
    fields.push_back({{"transform", field.transform.text()},
                      {"source-id", field.source_id},
                      {"direction", field.descending ? "desc" : "asc"},
                      {"null-order", field.nulls_first ? "nulls-first" : "nulls-last"}});
  }
  return {{"order-id", order.id}, {"fields", std::move(fields)}};
}

Json encode(const Snapshot& snapshot) {
  Json json{{"snapshot-id", snapshot.id},
            {"sequence-number", snapshot.sequence_number},
            {"timestamp-ms", snapshot.timestamp_ms},
            {"manifest-list", snapshot.manifest_list},
            {"summary", snapshot.summary}};
  if (snapshot.parent_id) json["parent-snapshot-id"] = *snapshot.parent_id;
  if (snapshot.schema_id) json["schema-id"] = *snapshot.schema_id;
  return json;
}

Json encode(const SnapshotRef& ref) {
  Json json{{"snapshot-id", ref.snapshot_id}, {"type", ref.type}};
  for (const auto& [key, value] : ref.retention) json[key] = value;
  return json;
}

Json encode(const TableMetadata& metadata) {
  Json json{{"format-version", metadata.format_version},
            {"table-uuid", metadata.uuid},
            {"location", metadata.location},
            {"last-sequence-number", metadata.last_sequence_number},
            {"last-updated-ms", metadata.last_updated_ms},
            {"last-column-id", metadata.last_column_id},
            {"current-schema-id", metadata.current_schema_id},
            {"default-spec-id", metadata.default_spec_id},
            {"last-partition-id", metadata.last_partition_id},
            {"default-sort-order-id", metadata.default_sort_order_id},
            {"current-snapshot-id", metadata.snapshot_id_of(kMainRef).value_or(-1)},
            {"properties", metadata.properties},
            {"refs", Json::object()}};
  for (const auto& [name, ref] : metadata.refs) {
    json["refs"][name] = encode(ref);
  }
  for (const StatisticsFile& file : metadata.statistics) {
    json[file.of_partitions ? "partition-statistics" : "statistics"].push_back(Json::parse(file.json));
  }
  for (const auto& [id, key] : metadata.encryption_keys) json["encryption-keys"].push_back(Json::parse(key));
  json["sort-orders"] = encode_all(metadata.sort_orders);
  json["schemas"] = encode_all(metadata.schemas);
  json["partition-specs"] = encode_all(metadata.specs);
  json["snapshot-log"] = encode_all(metadata.snapshot_log);
  json["metadata-log"] = encode_all(metadata.metadata_log);
  json["snapshots"] = encode_all(metadata.snapshots);
  return json;
}

Result<TableMetadata> decode_metadata(const Json& given) {
  const std::int64_t number = to_long(given.at("format-version"));
  if (number < 1 || number > kMaxReadFormatVersion) {
    return fail("the table is in Iceberg format version {}, and Tarn reads only versions 1 to {}", number,
                kMaxReadFormatVersion);
  }
  const int version = static_cast<int>(number);
  const Json completed = version == 1 ? complete_format_one(given) : Json();
  const Json& json = version == 1 ? completed : given;
  TableMetadata table{.uuid = json.at("table-uuid"),
                      .location = json.at("location"),
                      .last_sequence_number = to_long(json.at("last-sequence-number")),
                      .last_updated_ms = to_long(json.at("last-updated-ms")),
                      .last_column_id = to_id(json.at("last-column-id")),
                      .current_schema_id = to_id(json.at("current-schema-id")),
                      .default_spec_id = to_id(json.at("default-spec-id")),
                      .last_partition_id = to_id(json.at("last-partition-id")),
                      .default_sort_order_id = to_id(json.at("default-sort-order-id")),
                      .properties = json.value("properties", Properties()),
                      .format_version = version};
  for (const Json& schema : json.at("schemas")) table.schemas.push_back(TRY(decode_schema(schema, version)));
  for (const Json& order : json.at("sort-orders"))
    table.sort_orders.push_back(TRY(decode_sort_order(order, version)));
  for (const Json& spec : json.at("partition-specs")) table.specs.push_back(TRY(decode_spec(spec, version)));
  for (const Json& snapshot : elements(json, "snapshots")) {
    table.snapshots.push_back(table.is_writable() || snapshot.contains("manifest-list")
                                  ? decode_snapshot(snapshot)
                                  : decode_snapshot_without_list(snapshot));
  }
  for (const auto& ref : elements(json, "refs").items()) table.refs[ref.key()] = decode_ref(ref.value());
  if (const auto current = optional_long(json, "current-snapshot-id"); current && *current != -1) {
    table.refs.try_emplace(kMainRef, SnapshotRef{*current});
  }
  for (const Json& entry : elements(json, "snapshot-log")) {
    table.snapshot_log.push_back({to_long(entry.at("timestamp-ms")), to_long(entry.at("snapshot-id"))});
  }
  for (const Json& entry : elements(json, "metadata-log")) {
    table.metadata_log.push_back({to_long(entry.at("timestamp-ms")), entry.at("metadata-file")});
  }
  for (const bool of_partitions : {false, true}) {
    for (const Json& entry : elements(json, of_partitions ? "partition-statistics" : "statistics")) {
      table.statistics.push_back(decode_statistics(entry, of_partitions));
    }
  }
  for (const Json& key : elements(json, "encryption-keys")) {
    table.encryption_keys[key.at("key-id")] = dump(key);
  }

  if (!table.find_schema(table.current_schema_id) || !table.find_spec(table.default_spec_id) ||
      !std::ranges::contains(table.sort_orders, table.default_sort_order_id, &SortOrder::id) ||
      (table.refs.contains(kMainRef) && !table.current_snapshot())) {
    return fail("it lacks its current schema, partition spec, sort order or snapshot");
  }
  return table;
}

std::string format_metadata(const TableMetadata& metadata) {
  std::string json = dump(encode(metadata));
  json.pop_back();
  return json + checksum_ending(json);
}

Result<TableMetadata> parse_metadata(std::string_view bytes) {
  const std::string text = TRY(metadata_text(bytes));
  const std::string_view json = text;
  const std::size_t end = json.size() - std::min(json.size(), checksum_ending("").size());
  if (json.substr(end).starts_with(kChecksumMember) &&
      !json.ends_with(checksum_ending(json.substr(0, end)))) {
    return fail("it has the wrong checksum");
  }
  return read_json(json, decode_metadata);
}

Result<Schema> decode_schema(const Json& json, int format_version) {
  if (json.at("type") != "struct") return fail(ErrorKind::kUsage, "a schema is a struct");
  return Schema{optional_id(json, "schema-id").value_or(0), TRY(decode_type(json, format_version)).fields,
                to_ids(optional_key<Json>(json, "identifier-field-ids").value_or(Json::array()))};
}

Result<PartitionSpec> decode_spec(const Json& json, int format_version) {
  PartitionSpec spec{optional_id(json, "spec-id").value_or(0)};
  for (const Json& field : json.at("fields")) {
    const Transform transform = TRY(decode_transform(field, format_version));
    spec.fields.push_back({decode_source_id(field, format_version),
                           optional_id(field, "field-id").value_or(0), field.at("name"), transform});
  }
  return spec;
}

Result<SortOrder> decode_sort_order(const Json& json, int format_version) {
  SortOrder order{optional_id(json, "order-id").value_or(0)};
  for (const Json& field : json.at("fields")) {
    const std::string direction = field.at("direction");
    const std::string nulls = field.at("null-order");
    if ((direction != "asc" && direction != "desc") || (nulls != "nulls-first" && nulls != "nulls-last")) {
      return fail(ErrorKind::kUsage, "a sort field is `asc` or `desc`, and `nulls-first` or `nulls-last`");
    }
    order.fields.push_back({decode_source_id(field, format_version),
                            TRY(decode_transform(field, format_version)), direction == "desc",
                            nulls == "nulls-first"});
  }
  return order;
}

Result<std::string> decode_uuid(const Json& json) {
  const std::string text = ascii_lower(json.get<std::string>());
  std::string bytes;
  if (from_hex(replace_all(text, "-", ""), bytes) && bytes.size() == 16) return format_uuid(bytes);
  return fail(ErrorKind::kUsage, "`{}` is not a UUID", excerpt(text));
}

Snapshot decode_snapshot(const Json& json) {
  return {to_long(json.at("snapshot-id")),
          optional_long(json, "parent-snapshot-id"),
          optional_long(json, "sequence-number").value_or(0),
          to_long(json.at("timestamp-ms")),
          json.at("manifest-list"),
          optional_key<Properties>(json, "summary").value_or(Properties()),
          optional_id(json, "schema-id")};
}

SnapshotRef decode_ref(const Json& json) {
  SnapshotRef ref{to_long(json.at("snapshot-id")), json.at("type")};
  for (const char* key : {"min-snapshots-to-keep", "max-snapshot-age-ms", "max-ref-age-ms"}) {
    if (const auto value = optional_long(json, key)) ref.retention[key] = *value;
  }
  return ref;
}

StatisticsFile decode_statistics(const Json& json, bool of_partitions) {
  // Spelled anew, since an entry that another engine cannot parse would close the whole table to it.
  Json entry{{"snapshot-id", to_long(json.at("snapshot-id"))},
             {"statistics-path", json.at("statistics-path").get<std::string>()},
             {"file-size-in-bytes", to_long(json.at("file-size-in-bytes"))}};
  if (!of_partitions) {
    entry.update({{"file-footer-size-in-bytes", to_long(json.at("file-footer-size-in-bytes"))},
                  {"blob-metadata", Json::array()}});
    for (const Json& blob : json.at("blob-metadata")) {
      entry["blob-metadata"].push_back({{"type", blob.at("type").get<std::string>()},
                                        {"snapshot-id", to_long(blob.at("snapshot-id"))},
                                        {"sequence-number", to_long(blob.at("sequence-number"))},
                                        {"fields", to_ids(blob.at("fields"))}});
      if (const auto properties = optional_key<Properties>(blob, "properties")) {
        entry["blob-metadata"].back()["properties"] = *properties;
      }
    }
  }
  return {of_partitions, entry["snapshot-id"], entry["statistics-path"], dump(entry)};
}

}  // namespace tarn::iceberg
