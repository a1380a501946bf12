#include "source/command/singer/json_schema.h"

#include <cmath>
#include <set>
#include "base/numbers.h"
#include "base/text.h"
#include "decode/shape.h"

namespace tarn::command {
namespace {

using iceberg::Type;
using iceberg::TypeKind;

struct Typing {
  Type type{TypeKind::kDouble};  // which is left to inference: see reconcile_schemas()
  Json example;                  // null if there is none
};

Typing typing_of(const Json& schema, int depth);

Typing typing_of_number(const Json& schema) {
  constexpr int kMaxScale = 18;
  const Json& step = elements(schema, "multipleOf");
  for (int scale = 0; step.is_number() && scale <= kMaxScale; ++scale) {
    if (std::abs(step.get<double>() * std::pow(10, scale) - 1) < 1e-9)
      return {Type::decimal(kMaxDecimalPrecision, scale)};
  }
  return {.example = 0.5};
}

Typing typing_of_object(const Json& schema, int depth) {
  Typing typing;
  std::vector<iceberg::Field> fields;
  std::set<std::string> names;
  for (const auto& [name, property] : elements(schema, "properties").items()) {
    const Typing member = typing_of(property, depth + 1);
    if (!member.example.is_null()) typing.example[name] = member.example;
    // A declared member keeps its spelling, so one that SQL could not tell from another is left to inference.
    if (!name.empty() && (depth == 0 || names.insert(ascii_lower(name)).second))
      fields.push_back({.name = name, .type = member.type});
  }
  if (!fields.empty()) typing.type = Type::struct_of(std::move(fields));
  return typing;
}

Typing typing_of(const Json& schema, int depth) {
  if (!schema.is_object() || depth >= decode::kMaxColumnDepth) return {};
  const Json null_type = "null";
  for (const char* key : {"anyOf", "oneOf"}) {
    std::vector<Json> choices(std::from_range, elements(schema, key));
    std::erase_if(choices, [&](const Json& one) {
      return elements(one, "type") == null_type || elements(one, "type") == Json::array({null_type});
    });
    if (!choices.empty()) return choices.size() == 1 ? typing_of(choices[0], depth + 1) : Typing();
  }
  std::set<Json> types(std::from_range, elements(schema, "type"));
  types.erase(null_type);
  if (types.contains("number")) types.erase("integer");
  if (types.empty() && schema.contains("properties")) types.insert("object");
  if (types.size() != 1) return {};

  const Json& type = *types.begin();
  const Json& format = elements(schema, "format");
  if (type == "boolean") return {Type{TypeKind::kBoolean}};
  if (type == "number") return typing_of_number(schema);
  if (type == "object") return typing_of_object(schema, depth);
  if (type == "integer") {
    const Json& most = elements(schema, "maximum");
    return {most.is_number() && most.get<double>() > 1e19 ? Type::decimal(kMaxDecimalPrecision, 0)
                                                          : Type{TypeKind::kLong}};
  }
  if (type == "array") {
    const Typing element = typing_of(elements(schema, "items"), depth + 1);
    return {Type::list_of(element.type), element.example.is_null() ? Json() : Json::array({element.example})};
  }
  if (type != "string") return {};
  if (format == "date-time") return {Type{TypeKind::kTimestampTz}};
  return {Type{format == "date" ? TypeKind::kDate : TypeKind::kString}};
}

}  // namespace

void apply_json_schema(const Json& schema, Records& records) {
  const Typing typing = typing_of_object(schema, 0);
  if (!typing.example.is_null()) records.example = dump(typing.example);
  for (const iceberg::Field& field : typing.type.fields)
    records.typed.push_back({.name = field.name, .from = {field.name}, .type = field.type});
}

}  // namespace tarn::command
