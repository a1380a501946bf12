#include "fuzz/sample_table.h"

#include "iceberg/update_json.h"
#include "unit/support.h"

namespace tarn::fuzz {

const iceberg::TableMetadata& sample_table() {
  static const iceberg::TableMetadata table = [] {
    std::vector<iceberg::Update> updates;
    for (const Json& update : Json::parse(R"j([
{"action": "assign-uuid", "uuid": "00000000-0000-4000-8000-000000000001"},
{"action": "set-location", "location": "s3://lake/tables/t"},
{"action": "add-schema", "schema": {"type": "struct", "identifier-field-ids": [1], "fields": [
  {"id": 1, "name": "id", "required": true, "type": "int", "doc": "a"},
  {"id": 2, "name": "time", "required": false, "type": "timestamptz"},
  {"id": 3, "name": "price", "required": false, "type": "decimal(9, 2)"},
  {"id": 4, "name": "name", "required": false, "type": "string"},
  {"id": 5, "name": "ratio", "required": false, "type": "float"},
  {"id": 6, "name": "code", "required": false, "type": "fixed[2]"},
  {"id": 7, "name": "tags", "required": false, "type": {"type": "map", "key-id": 8, "key": "uuid", "value-id": 9,
    "value-required": false, "value": {"type": "list", "element-id": 10, "element": "boolean"}}}]}},
{"action": "set-current-schema", "schema-id": -1},
{"action": "add-spec", "spec": {"fields": [
  {"source-id": 1, "name": "b", "transform": "bucket[4]"}, {"source-id": 2, "name": "d", "transform": "day"},
  {"source-id": 3, "name": "p", "transform": "truncate[10]"}, {"source-id": 4, "name": "name", "transform": "identity"},
  {"source-id": 5, "name": "ratio", "transform": "identity"}, {"source-id": 6, "name": "code", "transform": "identity"}]}},
{"action": "set-default-spec", "spec-id": -1},
{"action": "add-snapshot", "snapshot": {"snapshot-id": 7, "sequence-number": 1, "timestamp-ms": 1774739700000,
  "manifest-list": "s3://lake/tables/t/7.avro", "schema-id": 0, "summary": {"operation": "append"}}},
{"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": 7}])j")) {
      updates.push_back(test::must(iceberg::decode_update(update)));
    }
    return test::must(iceberg::apply({}, updates, Timestamp()));
  }();
  return table;
}

const std::string& sample_table_updates() {
  static const std::string updates = R"([
{"action": "upgrade-format-version", "format-version": 2},
{"action": "add-schema", "schema": {"type": "struct", "fields": [{"id": 1, "name": "id", "required": true, "type": "long"}]}},
{"action": "add-spec", "spec": {"fields": [{"source-id": 1, "field-id": 1010, "name": "v", "transform": "void"}]}},
{"action": "set-current-schema", "schema-id": -1}, {"action": "set-default-spec", "spec-id": -1},
{"action": "remove-partition-specs", "spec-ids": [5]}, {"action": "remove-schemas", "schema-ids": [5]},
{"action": "add-sort-order", "sort-order": {"fields": [
  {"source-id": 1, "transform": "identity", "direction": "desc", "null-order": "nulls-last"}]}},
{"action": "set-default-sort-order", "sort-order-id": -1},
{"action": "set-properties", "updates": {"a": "b"}}, {"action": "remove-properties", "removals": ["c"]},
{"action": "add-snapshot", "snapshot": {"snapshot-id": 8, "parent-snapshot-id": 7, "sequence-number": 2,
  "timestamp-ms": 1774739760000, "manifest-list": "s3://lake/tables/t/8.avro", "summary": {"operation": "delete"}}},
{"action": "set-snapshot-ref", "ref-name": "v1", "type": "tag", "snapshot-id": 8, "max-ref-age-ms": 1000},
{"action": "remove-snapshot-ref", "ref-name": "v0"}, {"action": "remove-snapshots", "snapshot-ids": [6]},
{"action": "set-statistics", "statistics": {"snapshot-id": 8, "statistics-path": "s3://lake/tables/t/s",
  "file-size-in-bytes": 9, "file-footer-size-in-bytes": 4,
  "blob-metadata": [{"type": "ndv", "snapshot-id": 8, "sequence-number": 2, "fields": [1]}]}},
{"action": "remove-partition-statistics", "snapshot-id": 8},
{"action": "add-encryption-key", "encryption-key": {"key-id": "k", "encrypted-key-metadata": "AA=="}}])";
  return updates;
}

const std::string& sample_view_updates() {
  static const std::string updates = R"([
{"action": "add-schema", "schema": {"type": "struct", "fields": [{"id": 1, "name": "n", "required": false, "type": "int"}]}},
{"action": "add-view-version", "view-version": {"timestamp-ms": 1, "schema-id": -1, "default-namespace": ["db"],
  "summary": {"a": "b"}, "representations": [{"type": "sql", "sql": "SELECT 1", "dialect": "spark"}]}},
{"action": "set-current-view-version", "view-version-id": -1},
{"action": "set-properties", "updates": {"version.history.num-entries": "2"}},
{"action": "remove-properties", "removals": ["c"]}])";
  return updates;
}

}  // namespace tarn::fuzz
