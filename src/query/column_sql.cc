#include "query/column_sql.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "query/duckdb.h"

namespace tarn::query {
namespace {

using iceberg::Field;
using iceberg::Type;
using iceberg::TypeKind;

bool has_no_values(const Type& type) {
  return type.kind == TypeKind::kUnknown || type.kind == TypeKind::kUnreadable;
}

bool same_structure(const Type& stored, const Type& wanted) {
  return !has_no_values(stored) && !has_no_values(wanted) &&
         std::ranges::equal(stored.fields, wanted.fields, [&](const Field& a, const Field& b) {
           return a.id == b.id && (wanted.kind != TypeKind::kStruct || a.name == b.name) &&
                  same_structure(a.type, b.type);
         });
}

std::string cast_to(const Type& type, std::string_view value) {
  return fmt::format("CAST({} AS {})", value, sql_type(type));
}

Result<std::string> default_sql(const Field& field);
Result<std::string> constant_sql(const Json& value, const Type& type);

Result<std::string> list_sql(const Json& values, const Type& element) {
  std::vector<std::string> items;
  for (const Json& item : values.get_ref<const Json::array_t&>())
    items.push_back(TRY(constant_sql(item, element)));
  return fmt::format("[{}]", join(items, ", "));
}

// `value` is in the specification's JSON for single values.
Result<std::string> constant_sql(const Json& value, const Type& type) {
  if (value.is_null() || has_no_values(type)) return cast_to(type, "NULL");
  switch (type.kind) {
    case TypeKind::kList: return cast_to(type, TRY(list_sql(value, type.fields[0].type)));
    case TypeKind::kMap:
      return cast_to(type, fmt::format("map({}, {})", TRY(list_sql(value.at("keys"), type.fields[0].type)),
                                       TRY(list_sql(value.at("values"), type.fields[1].type))));
    case TypeKind::kStruct: {
      std::vector<std::string> members;
      for (const Field& member : type.fields) {
        const auto given = value.find(std::to_string(member.id));
        members.push_back(
            fmt::format("{} := {}", quote_name(member.name),
                        TRY(given == value.end() ? default_sql(member) : constant_sql(*given, member.type))));
      }
      return fmt::format("struct_pack({})", join(members, ", "));
    }
    case TypeKind::kFixed:
    case TypeKind::kBinary: return fmt::format("from_hex({})", quote_text(value.get<std::string>()));
    // SQL text cannot hold every character.
    case TypeKind::kString: return fmt::format("decode(from_hex('{}'))", to_hex(value.get<std::string>()));
    default: return cast_to(type, quote_text(value.is_string() ? value.get<std::string>() : dump(value)));
  }
}

Result<std::string> default_sql(const Field& field) {
  if (field.initial_default.empty()) return cast_to(field.type, "NULL");
  return within(
      fmt::format("the default of `{}`", field.name),
      read_json(field.initial_default, [&](const Json& json) { return constant_sql(json, field.type); }));
}

}  // namespace

Result<std::string> column_sql(const std::string& value, const Field* stored, const Field& wanted) {
  const Type& type = wanted.type;
  if (!stored || has_no_values(type)) return default_sql(wanted);
  if (has_no_values(stored->type))
    return fail("a file holds a {} for `{}`, which is a {}", stored->type.text(), wanted.name, type.text());
  if (same_structure(stored->type, type)) return cast_to(type, value);
  const auto part = [&](const std::string& of, const Field& field) {
    return column_sql(of, with_id(stored->type.fields, field.id), field);
  };
  const std::string item = fmt::format("item{}", wanted.id);
  if (type.kind == TypeKind::kList) {
    return fmt::format("list_transform({}, lambda {}: {})", value, item, TRY(part(item, type.fields[0])));
  }
  if (type.kind == TypeKind::kMap) {
    return fmt::format("map_from_entries(list_transform(map_entries({}), lambda {}: row({}, {})))", value,
                       item, TRY(part(item + ".key", type.fields[0])),
                       TRY(part(item + ".value", type.fields[1])));
  }
  std::vector<std::string> members;
  for (const Field& member : type.fields) {
    const Field* old = with_id(stored->type.fields, member.id);
    members.push_back(
        fmt::format("{} := {}", quote_name(member.name),
                    TRY(part(old ? fmt::format("{}[{}]", value, quote_text(old->name)) : "", member))));
  }
  return fmt::format("CASE WHEN {} IS NOT NULL THEN struct_pack({}) END", value, join(members, ", "));
}

const Type* find_kind(const Type& type, TypeKind kind) {
  if (type.kind == kind) return &type;
  for (const Field& field : type.fields) {
    if (const Type* found = find_kind(field.type, kind)) return found;
  }
  return nullptr;
}

const Field* with_id(const std::vector<Field>& fields, int id) {
  const auto found = std::ranges::find(fields, id, &Field::id);
  return found == fields.end() ? nullptr : &*found;
}

}  // namespace tarn::query
