#include "stage/retyping.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "table/mode/mode.h"

namespace tarn {
namespace {

using iceberg::Field;
using iceberg::TypeKind;

bool has_field(const Field& field, int id) {
  return field.id == id ||
         std::ranges::any_of(field.type.fields, [&](const Field& part) { return has_field(part, id); });
}

// SQL for whether `value`, which is of `field`, has in the field `id` an integer that a double would change.
std::string has_large_integer(const std::string& value, const Field& field, int id) {
  constexpr std::int64_t kMaxExactInteger = std::int64_t{1} << 53;
  if (field.id == id) return fmt::format("{0} NOT BETWEEN -{1} AND {1}", value, kMaxExactInteger);
  const Field& part =
      *std::ranges::find_if(field.type.fields, [&](const Field& f) { return has_field(f, id); });
  if (field.type.kind == TypeKind::kStruct) {
    return has_large_integer(fmt::format("{}[{}]", value, query::quote_text(part.name)), part, id);
  }
  const std::string item = fmt::format("item{}", field.id);
  return fmt::format("len(list_filter({}({}), lambda {}: {})) > 0",
                     field.type.kind == TypeKind::kMap ? "map_values" : "", value, item,
                     has_large_integer(item, part, id));
}

// `sql` is in lower case.
bool has_word(std::string sql, const std::string& word) {
  std::ranges::replace_if(sql, [](unsigned char c) { return c < 0x80 && !std::isalnum(c) && c != '_'; }, ' ');
  return std::ranges::contains(split(sql, ' '), ascii_lower(word));
}

void restore_ids(std::vector<Field>& fields, const std::vector<Field>& before) {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (before[i].id != 0) fields[i].id = before[i].id;
    restore_ids(fields[i].type.fields, before[i].type.fields);
  }
}

}  // namespace

bool selects_rows(const TableSettings& table, const std::string& column) {
  if (std::ranges::contains(table.order_by, column, &SortKey::column)) return true;
  std::string words;
  for (const auto& condition : {table.where, table.delete_when}) {
    if (condition) words += ascii_lower(condition->source().source) + " ";
  }
  for (const ComputedColumn& computed : table.computed)
    words += ascii_lower(computed.sql.source().source) + " ";
  return has_word(words, column);
}

bool feeds_computed_key(const TableSettings& table, const std::string& name) {
  std::string so_far;  // an expression may use those before it
  for (const ComputedColumn& column : table.computed) {
    so_far += ascii_lower(column.sql.source().source) + " ";
    if (std::ranges::contains(table.key, column.name) && has_word(so_far, name)) return true;
  }
  return false;
}

Result<bool> may_widen(ObjectStore& store, const TableSettings& settings, const iceberg::TableMetadata& table,
                       const Field& stored, const iceberg::Type& wider) {
  // Iceberg's Java library cannot open a table that is sorted by a field that is gone.
  if (std::ranges::contains(table.sort_order().fields, stored.id, &iceberg::SortField::source_id)) {
    return false;
  }
  const Field& column = *std::ranges::find_if(table.schema().fields,
                                              [&](const Field& one) { return has_field(one, stored.id); });
  if (feeds_computed_key(settings, column.name)) return false;
  if (wider.kind == TypeKind::kString) {
    return !selects_rows(settings, column.name) && !std::ranges::contains(settings.key, column.name);
  }
  if (wider.kind != TypeKind::kDouble || settings.mode->keeps_last_crawl) return true;
  PendingSnapshot pending(store, table);
  const std::string rows = TRY(pending.rows_of(TRY(pending.files())));
  return TRY(TRY(pending.sql())
                 ->fetch_integer(fmt::format(
                     "SELECT count(*) FROM {} t WHERE {}", rows,
                     has_large_integer("t." + query::quote_name(column.name), column, stored.id)))) == 0;
}

std::vector<Field> renewed(std::vector<Field> fields, std::span<const int> ids) {
  for (Field& field : fields) {
    if (std::ranges::contains(ids, field.id)) field.id = 0;
    field.type.fields = renewed(std::move(field.type.fields), ids);
  }
  return fields;
}

Status rewrite_retyped(PendingSnapshot& pending, const std::vector<Field>& before) {
  // A scan finds a field by its id, and casts it to its type.
  iceberg::TableMetadata as_stored = pending.table();
  restore_ids(std::ranges::find(as_stored.schemas, as_stored.current_schema_id, &iceberg::Schema::id)->fields,
              before);
  const iceberg::Scan all = TRY(pending.files());
  TRY(pending.rewrite(all, "true", &as_stored));
  for (const iceberg::LiveFile& file : all.deletes) pending.drop(file);
  return {};
}

}  // namespace tarn
