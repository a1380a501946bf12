#include "catalog/loaded_ranges.h"

#include <array>

#include "base/json.h"
#include "base/text.h"

namespace tarn {

std::vector<TableName> children_of(const TableName& table, const iceberg::Properties& properties) {
  std::vector<TableName> names;
  if (!properties.contains(kChildrenKey)) return names;
  for (const std::string_view suffix : split(properties.at(kChildrenKey), ','))
    names.push_back({table.space, fmt::format("{}_{}", table.name, suffix)});
  return names;
}

std::vector<TableName> companions_of(const TableName& table, const iceberg::Properties& properties) {
  std::vector<TableName> names{rejects_of(table), tombstones_of(table)};
  for (const TableName& child : children_of(table, properties))
    names.append_range(std::array{child, rejects_of(child)});
  return names;
}

std::vector<TableName> companions_of(Catalog& catalog, const std::string& ref, const TableName& table) {
  const auto found = catalog.find_table(ref, table).value_or(std::nullopt);
  return companions_of(table, found ? found->metadata.properties : iceberg::Properties());
}

Result<LoadedRanges> parse_loaded_ranges(std::string_view text) {
  return read_json(text, [](const Json& json) -> Result<LoadedRanges> {
    LoadedRanges loaded;
    for (const auto& item : json.items()) {
      loaded[item.key()] = TRY(Ranges::parse(item.value().get<std::string>()));
    }
    return loaded;
  });
}

std::string to_text(const LoadedRanges& loaded) {
  Json json = Json::object();
  for (const auto& [name, numbers] : loaded) json[name] = numbers.text();
  return dump(json);
}

}  // namespace tarn
