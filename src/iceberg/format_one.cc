#include "iceberg/format_one.h"

#include <algorithm>

#include "iceberg/json_integers.h"
#include "iceberg/partition.h"

namespace tarn::iceberg {

Json complete_format_one(Json metadata) {
  const auto lacks = [&](const char* key) { return !metadata.contains(key) || metadata[key].is_null(); };
  const auto fill = [&](const char* key, Json value) {
    if (lacks(key)) metadata[key] = std::move(value);
  };
  if (lacks("schemas")) fill("schemas", Json::array({metadata.at("schema")}));
  if (lacks("current-schema-id")) {
    fill("current-schema-id", optional_id(metadata.at("schema"), "schema-id").value_or(0));
  }
  if (lacks("partition-specs")) {
    fill("partition-specs", Json::array({{{"spec-id", 0}, {"fields", metadata.at("partition-spec")}}}));
  }
  // Partition fields with no ids are numbered by their place in their spec.
  int last_id = kNoPartitionFieldId;
  for (Json& spec : metadata["partition-specs"]) {
    int place = kNoPartitionFieldId;
    for (Json& field : spec.at("fields")) {
      const int id = optional_id(field, "field-id").value_or(++place);
      field["field-id"] = id;
      last_id = std::max(last_id, id);
    }
  }
  fill("last-partition-id", last_id);
  fill("default-spec-id", 0);
  fill("table-uuid", "");
  fill("last-sequence-number", 0);
  if (elements(metadata, "sort-orders").empty()) {
    metadata["sort-orders"] = Json::array({{{"order-id", 0}, {"fields", Json::array()}}});
  }
  fill("default-sort-order-id", 0);
  return metadata;
}

}  // namespace tarn::iceberg
