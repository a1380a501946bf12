#include "stage/hidden_columns.h"
#include <algorithm>
#include <ranges>
#include <set>
#include "base/text.h"
#include "table/mode/mode.h"
#include "table/sql_references.h"

namespace tarn {
namespace {

using decode::Path;
using iceberg::Field;
using iceberg::Type;
using iceberg::TypeKind;

// As SQL finds it, in any case. What follows a column that is no struct is left to DuckDB.
bool names_column(std::span<const std::string> path, const std::vector<Field>& fields) {
  const auto field =
      std::ranges::find(fields, ascii_lower(path[0]), [](const Field& one) { return ascii_lower(one.name); });
  return field != fields.end() && (path.size() == 1 || field->type.kind != TypeKind::kStruct ||
                                   names_column(path.subspan(1), field->type.fields));
}

// False if nothing is left of the type.
bool remove_member(Type& type, std::span<const std::string> path) {
  if (path.empty()) return false;
  if (type.kind != TypeKind::kStruct) return true;
  const auto member = std::ranges::find(type.fields, path[0], &Field::name);
  if (member != type.fields.end() && !remove_member(member->type, path.subspan(1))) type.fields.erase(member);
  return !type.fields.empty();
}

}  // namespace

Result<std::vector<Path>> keys_in_delete_when(const TableSettings& table) {
  if (!table.delete_when) return {};
  std::set<Path> keys;
  const auto connection = TRY(query::Connection::open(query::Connection::Memory::kLittle));
  TRY(within("table.delete_when",
             rewrite_references(*connection, TRY(table.delete_when->render({}, Quoting::kSql)),
                                [&](const Path& path) {
                                  if (!table.computes(path[0])) keys.insert(path);
                                  return std::nullopt;
                                })));
  return std::vector(std::from_range, keys);
}

std::vector<Path> hidden_paths(const TableSettings& table) {
  std::vector paths(std::from_range, std::views::transform(table.children, &TableSettings::records));
  if (!table.unchanged.empty()) paths.push_back(table.unchanged);
  for (const ComputedColumn& column : table.computed) paths.push_back({column.name});
  return paths;
}

std::optional<decode::DeclaredColumn> without_paths(decode::DeclaredColumn column,
                                                    std::span<const Path> paths) {
  for (const Path& path : paths) {
    if (path[0] == column.from[0] && column.type && !remove_member(*column.type, std::span(path).subspan(1)))
      return std::nullopt;
  }
  return column;
}

Result<HiddenColumns> plan_hidden_columns(const TableSettings& table, std::span<const Path> keys,
                                          const std::vector<Field>& fields,
                                          std::span<const decode::DeclaredColumn> typed,
                                          const decode::Shapes& shapes) {
  HiddenColumns hidden;
  decode::Declaration declaration{.extra = decode::Extra::kIgnore};
  const auto add = [&](const Path& from, std::optional<Type> type) -> decode::DeclaredColumn& {
    return declaration.columns.emplace_back(fmt::format("${}", declaration.columns.size()), from, false,
                                            std::move(type));
  };
  if (!table.unchanged.empty())
    add(table.unchanged, Type::list_of({TypeKind::kString})).name = kUnchangedColumn;
  // Only so that they count as taken.
  for (const TableSettings& child : table.children) add(child.records, Type{TypeKind::kString});
  // The first value of a key that no column takes has the types inferred again.
  const auto is_taken = [&](const std::string& key) {
    return std::ranges::any_of(
        fields, [&](const Field& field) { return field.doc == key || field.doc.starts_with(key + "."); });
  };
  for (const Path& key : keys) {
    if (names_column(key, fields) || hidden.references.contains(key)) continue;
    if (const auto known = std::ranges::find(typed, key, &decode::DeclaredColumn::from);
        known != typed.end() && known->type) {
      hidden.references[key] = query::quote_name(add(key, known->type).name);
      continue;
    }
    const decode::Shape* shape = shapes.records.find(key);
    const bool has_values = shape && !shape->has_no_values();
    hidden.references[key] = has_values ? query::quote_name(add(key, std::nullopt).name) : "NULL";
    hidden.is_undecided |= has_values ? shape->is_undecided()
                                      : table.declaration.extra != decode::Extra::kAdd || is_taken(key[0]);
  }
  if (!declaration.columns.empty()) hidden.layout = TRY(decode::plan_layout({}, declaration, shapes, {}));
  return hidden;
}

iceberg::TableMetadata with_hidden_columns(iceberg::TableMetadata table, std::size_t visible,
                                           const HiddenColumns& hidden) {
  std::vector<Field>& fields =
      std::ranges::find(table.schemas, table.current_schema_id, &iceberg::Schema::id)->fields;
  fields.insert_range(fields.begin() + static_cast<std::ptrdiff_t>(visible), hidden.layout.fields);
  table.last_column_id = iceberg::assign_field_ids(fields, table.last_column_id);
  return table;
}

}  // namespace tarn
