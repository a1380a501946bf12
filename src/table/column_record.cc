#include "table/column_record.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>

#include "base/json.h"
#include "base/text.h"
#include "iceberg/key_property.h"

namespace tarn {
namespace {

using iceberg::Field;
using Docs = std::map<int, std::string>;

std::optional<Docs> read_record(const iceberg::TableMetadata& table) {
  if (!table.properties.contains(kColumnsKey)) return std::nullopt;
  const auto docs = read_json(table.properties.at(kColumnsKey), [](const Json& json) -> Result<Docs> {
    Docs read = json.at("sources").get<Docs>();
    for (const int id : json.at("slot")) read[id] = kSlotDoc;
    return read;
  });
  return docs ? std::optional(*docs) : std::nullopt;
}

void set_docs(std::vector<Field>& fields, const Docs& docs) {
  for (Field& field : fields) {
    field.doc = docs.contains(field.id) ? docs.at(field.id) : "";
    set_docs(field.type.fields, docs);
  }
}

void collect_docs(const std::vector<Field>& planned, const std::vector<Field>& made, Docs& docs) {
  for (const auto& [plan, field] : std::views::zip(planned, made)) {
    if (!plan.doc.empty()) docs[field.id] = plan.doc;
    collect_docs(plan.type.fields, field.type.fields, docs);
  }
}

void keep_comments(std::vector<Field>& fields, const std::vector<Field>& stored, const Docs& recorded) {
  std::map<int, const Field*> by_id;
  for (const Field& field : stored) by_id[field.id] = &field;
  for (Field& field : fields) {
    // A column whose type is inferred from scratch may get a new id.
    const Field* old =
        by_id.contains(field.id) ? by_id.at(field.id) : iceberg::find_field(stored, field.name);
    if (!old) continue;
    if (!recorded.contains(old->id) || recorded.at(old->id) != old->doc) field.doc = old->doc;
    keep_comments(field.type.fields, old->type.fields, recorded);
  }
}

}  // namespace

iceberg::Schema recorded_schema(const iceberg::TableMetadata& table) {
  iceberg::Schema schema = table.schema();
  if (const auto docs = read_record(table)) {
    set_docs(schema.fields, *docs);
    return schema;
  }
  for (const iceberg::Schema& earlier : table.schemas) {
    for (const Field& field : earlier.fields) {
      if (field.doc != kSlotDoc) continue;
      const auto same = std::ranges::find(schema.fields, field.id, &Field::id);
      if (same != schema.fields.end()) same->doc = kSlotDoc;
    }
  }
  return schema;
}

iceberg::Properties column_record(const std::vector<Field>& planned, const iceberg::Schema& schema) {
  Docs docs;
  collect_docs(planned, schema.fields, docs);
  Json json{{"sources", Json::array()}, {"slot", Json::array()}};
  for (const auto& [id, doc] : docs) {
    if (doc == kSlotDoc) {
      json["slot"].push_back(id);
    } else {
      json["sources"].push_back(Json::array({id, doc}));
    }
  }
  return {{kColumnsKey, dump(json)}};
}

std::vector<Field> with_comments(std::vector<Field> planned, const iceberg::TableMetadata& table) {
  keep_comments(planned, table.schema().fields, read_record(table).value_or(Docs()));
  return planned;
}

iceberg::Properties key_record(const std::vector<std::string>& key, const iceberg::Schema& schema) {
  std::vector<std::string> ids;
  for (const std::string& name : key) {
    const iceberg::Field* field = iceberg::find_field(schema.fields, name);
    if (!field) return {};
    ids.push_back(std::to_string(field->id));
  }
  return {{iceberg::kKeyProperty, join(ids, ",")}};
}

}  // namespace tarn
