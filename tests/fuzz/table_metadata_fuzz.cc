// Input: {"metadata": a table's metadata.json, "updates": those of a REST commit}.

#include "fuzz/sample_table.h"
#include "fuzz/target.h"
#include "iceberg/metadata_json.h"
#include "iceberg/update_json.h"

namespace tarn::fuzz::table_metadata_target {
namespace {

using namespace iceberg;

// Where both have a number, it is the same one.
void check_numbers(const Json& given, const Json& kept) {
  if (kept.is_number() && !given.is_null()) require(dump(given) == dump(kept), "no number is changed");
  if (!kept.is_structured() || given.type() != kept.type()) return;
  for (std::size_t i = 0; kept.is_array() && i < std::min(given.size(), kept.size()); ++i) {
    check_numbers(given[i], kept[i]);
  }
  if (kept.is_array()) return;
  for (const auto& member : kept.items()) {
    // The ref `main` has the last word on it.
    if (member.key() != "current-snapshot-id") check_numbers(elements(given, member.key()), member.value());
  }
}

void check_usable(const TableMetadata& table) {
  const std::string text = dump(encode(table));
  const auto again = parse_metadata(text);
  require(again && dump(encode(*again)) == text, "what is written is read back the same");
  require(
      table.schema().id == table.current_schema_id && table.sort_order().id == table.default_sort_order_id,
      "what is in use exists");
  for (const PartitionSpec& spec : table.specs) {
    const auto bound = table.bind(spec.id);
    require(!bound || bound->result_types.size() == bound->spec.fields.size(),
            "a partition field has a type");
  }
}

bool check(std::string_view input) {
  const auto json = parse_json(input);
  if (!json) return false;
  const Json& given = elements(*json, "metadata");
  const auto table = read_parsed(given, decode_metadata);
  if (!table) return false;
  if (!table->is_writable()) {
    require(!apply(*table, {}, Timestamp()), "a table in another format is not changed");
    return true;
  }
  check_numbers(given, encode(*table));
  check_usable(*table);

  const auto changed =
      read_parsed(elements(*json, "updates"), [&](const Json& items) -> Result<TableMetadata> {
        std::vector<Update> updates;
        for (const Json& item : items) updates.push_back(TRY(decode_update(item)));
        return apply(*table, updates, Timestamp());
      });
  if (changed) check_usable(*changed);
  return changed.has_value();
}

Seeds seeds() {
  const std::string first = dump(encode(sample_table()));
  std::vector<Update> updates;
  for (const Json& item : Json::parse(sample_table_updates())) updates.push_back(*decode_update(item));
  TableMetadata second = *apply(sample_table(), updates, Timestamp());
  second.metadata_log.push_back({1, "s3://lake/tables/t/0.json"});
  const std::string oldest = R"({"metadata": {"format-version": 1, "location": "t", "last-updated-ms": 1,
"last-column-id": 1, "schema": {"type": "struct", "fields": [{"id": 1, "name": "a", "required": true, "type": "int"}]},
"partition-spec": [{"name": "a", "source-id": 1, "transform": "identity"}], "current-snapshot-id": 7,
"snapshots": [{"snapshot-id": 7, "timestamp-ms": 1, "manifests": ["m"]}]}})";
  return {oldest, fmt::format(R"({{"metadata": {}, "updates": {}}})", first, sample_table_updates()),
          fmt::format(R"({{"metadata": {}, "updates": []}})", dump(encode(second)))};
}

[[maybe_unused]] const bool is_enlisted = enlist({"table_metadata", check, seeds});

}  // namespace
}  // namespace tarn::fuzz::table_metadata_target
