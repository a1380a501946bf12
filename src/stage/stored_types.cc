#include "stage/stored_types.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/json.h"
#include "decode/leaves.h"
#include "decode/names.h"

namespace tarn {
namespace {

using decode::Leaf;
using decode::Shape;

constexpr auto kSpellingsKey = "tarn.spellings";

DateOrder order_for(const Leaf& leaf, const Spellings& spellings) {
  return spellings.contains(leaf.source) ? spellings.at(leaf.source).order : DateOrder::kUnknown;
}

using iceberg::Field;
using iceberg::Type;
using iceberg::TypeKind;

void add_member(Type& all, const std::string& name, const Type& type) {
  const auto known = std::ranges::find(all.fields, name, &Field::name);
  if (known == all.fields.end()) return all.fields.push_back({.name = name, .type = type});
  if (known->type.kind != type.kind) {
    known->type = {TypeKind::kDouble};
    return;
  }
  known->type.scale = std::max(known->type.scale, type.scale);
  for (const Field& part : type.fields) add_member(known->type, part.name, part.type);
}

// Takes out the parts that are left to inference, and returns whether any other remains.
bool narrow_to_declared(Type& type, const Type* stored) {
  if (type.kind == TypeKind::kDouble) return false;
  if (!type.is_nested()) return !stored || stored->promotes_to(type);
  if (stored && stored->kind != type.kind) return false;
  if (type.kind == TypeKind::kList)
    return narrow_to_declared(type.fields[0].type, stored ? &stored->fields[0].type : nullptr);
  const auto stored_as = [&](const Field& member) -> const Type* {
    if (!stored) return nullptr;
    const auto old = std::ranges::find(stored->fields, decode::to_text({member.name}), &Field::doc);
    return old == stored->fields.end() ? nullptr : &old->type;
  };
  for (Field& member : std::exchange(type.fields, {})) {
    if (narrow_to_declared(member.type, stored_as(member))) type.fields.push_back(std::move(member));
  }
  return !type.fields.empty();
}

}  // namespace

std::vector<decode::DeclaredColumn> reconcile_schemas(const std::vector<decode::DeclaredColumn>& columns,
                                                      const std::vector<Field>& stored) {
  Type all = Type::struct_of({});
  for (const decode::DeclaredColumn& column : columns) add_member(all, column.name, *column.type);
  const Type table = Type::struct_of(stored);
  narrow_to_declared(all, &table);
  return {std::from_range, std::views::transform(all.fields, [](const Field& field) {
            return decode::DeclaredColumn{.name = field.name, .from = {field.name}, .type = field.type};
          })};
}

Spellings recorded_spellings(const iceberg::TableMetadata& table) {
  if (!table.properties.contains(kSpellingsKey)) return {};
  const auto read = [](const Json& json) -> Result<Spellings> {
    Spellings spellings;
    for (const auto& [source, word] : json.items()) {
      if (word == "day" || word == "month")
        spellings[source].order = word == "day" ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
      spellings[source].had_commas = word == "comma";
    }
    return spellings;
  };
  return read_json(table.properties.at(kSpellingsKey), read).value_or(Spellings());
}

iceberg::Properties spelling_record(const Spellings& spellings) {
  if (spellings.empty()) return {};
  Json json;
  for (const auto& [source, spelling] : spellings) {
    const char* first = spelling.order == DateOrder::kDayFirst ? "day" : "month";
    json[source] = spelling.had_commas ? "comma" : first;
  }
  return {{kSpellingsKey, dump(json)}};
}

Status settle_spellings(decode::Layout& layout, const decode::Shapes& shapes, Spellings& spellings) {
  return for_each_leaf(layout, shapes, [&](const Leaf& leaf) -> Status {
    const iceberg::Type& type = leaf.field.type;
    if (type.kind == iceberg::TypeKind::kString) return {};
    const bool is_new = leaf.binding.origin == decode::Origin::kInferred;
    if (!type.is_timestamp() && type.kind != iceberg::TypeKind::kDate) {
      if (leaf.shape.has(Shape::kDecimalComma)) spellings[leaf.source] = {.had_commas = true};
      leaf.binding.spelling.had_commas =
          leaf.shape.has(Shape::kDecimalComma) ||
          (!is_new && spellings.contains(leaf.source) && spellings.at(leaf.source).had_commas);
      return {};
    }
    const DateOrder order = leaf.shape.date_order(is_new ? DateOrder::kUnknown : order_for(leaf, spellings));
    leaf.binding.spelling.order = order;
    if (order != DateOrder::kUnknown) spellings[leaf.source] = {.order = order};
    return {};
  });
}

Status keep_stored_types(decode::Layout& layout, const decode::Shapes& shapes,
                         const std::vector<iceberg::Field>& stored, const Spellings& spellings) {
  const auto types = decode::leaf_types(stored);
  return for_each_leaf(layout, shapes, [&](const Leaf& leaf) -> Status {
    const auto old = types.find(leaf.source);
    if (old == types.end() || !leaf.shape.fits(old->second, order_for(leaf, spellings))) return {};
    if (leaf.binding.is_key && leaf.shape.has(Shape::kMayMerge) &&
        old->second.kind != iceberg::TypeKind::kString)
      return {};
    leaf.field.type = old->second;
    leaf.binding.origin = decode::Origin::kStored;
    return {};
  });
}

TypedFiles type_file_columns(std::vector<decode::FileColumn> columns, std::span<const std::string> known,
                             const std::vector<iceberg::Field>& stored, bool from_scratch) {
  const std::vector<std::string> keys = decode::match_headers(
      {std::from_range, std::views::transform(columns, &decode::FileColumn::key)}, known);
  TypedFiles typed;
  for (auto [column, key] : std::views::zip(columns, keys)) {
    const auto old = std::ranges::find(stored, key, &iceberg::Field::doc);
    if (old != stored.end()) yield_to_stored(column, old->type, from_scratch);
    typed.needs_inference |= column.is_mixed;
    if (column.has_duration) typed.durations.insert(key);
    if (column.type || !column.is_folder)
      typed.columns.push_back({.name = key, .from = {key}, .type = column.type});
  }
  return typed;
}

}  // namespace tarn
