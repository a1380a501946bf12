#include "table/tombstones.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "query/scan_sql.h"
#include "table/column_record.h"
#include "table/mode/mode.h"
#include "table/system_columns.h"
#include "table/system_table.h"

namespace tarn {
namespace {

using iceberg::Field;
using query::quote_name;

// The property that tells them from a user's table of that name.
constexpr auto kTombstonesKey = "tarn.tombstones";
constexpr auto kRankingKey = "tarn.ranking";

Field as_new(Field field) {
  field.id = 0;
  for (Field& part : field.type.fields) part = as_new(part);
  return field;
}

// Empty while the table lacks one, as it does before its first row.
std::vector<Field> fields_for(const TableSettings& table, const iceberg::Schema& schema, bool is_shared) {
  std::vector<Field> fields;
  for (const std::string& name : table.mode->tombstone_columns(table)) {
    const Field* column = iceberg::find_field(schema.fields, name);
    // A partition may be that of a struct's member.
    if (!column) column = iceberg::find_field(schema.fields, name.substr(0, name.find('.')));
    if (!column) return {};
    if (!iceberg::find_field(fields, column->name)) fields.emplace_back(as_new(*column)).required = false;
  }
  if (!is_shared) return fields;
  fields.clear();
  for (const Field& column : schema.fields) fields.emplace_back(as_new(column)).required = false;
  fields.push_back({.name = kOutrankedColumn,
                    .type = {iceberg::TypeKind::kBoolean},
                    .doc = "A whole row, which has lost to another pipeline's version"});
  return fields;
}

std::string encode_ranking(const TableSettings& table) {
  Json order = Json::array();
  for (const SortKey& key : table.order_by) {
    order.push_back({{"column", key.column}, {"least_wins", key.least_wins}});
  }
  return dump({{"key", table.key}, {"order_by", order}});
}

bool same_columns(const std::vector<Field>& one, const std::vector<Field>& other) {
  const auto outline = [](const Field& field) { return std::pair(field.name, field.type.text()); };
  return std::ranges::equal(one, other, {}, outline, outline);
}

}  // namespace

Result<std::optional<TableSettings>> shared_ranking(const TableContext& context, const TableName& table) {
  const auto stored = TRY(context.catalog.find_table(context.branch, tombstones_of(table)));
  if (!stored || !stored->metadata.properties.contains(kRankingKey) ||
      !stored->metadata.schema().find(kOutrankedColumn)) {
    return std::nullopt;
  }
  return TRY(
      read_json(stored->metadata.properties.at(kRankingKey), [&](const Json& json) -> Result<TableSettings> {
        TableSettings settings{.name = table, .mode = &merge_mode(), .key = json.at("key")};
        for (const Json& key : json.at("order_by"))
          settings.order_by.push_back({key.at("column"), key.at("least_wins")});
        return settings;
      }));
}

Tombstones::Tombstones(const TableContext& context, const TableSettings& table, PendingSnapshot& rows,
                       TableEdit edit)
    : context_(context),
      table_(table),
      rows_(rows),
      edit_(std::move(edit)),
      metadata_(edit_.metadata()),
      pending_(context.store, metadata_, &rows) {}

Result<std::unique_ptr<Tombstones>> Tombstones::open(const TableContext& context, const TableSettings& table,
                                                     PendingSnapshot& rows, Options options) {
  const auto [will_add, from_scratch, is_shared] = options;
  std::vector<Field> fields = fields_for(table, recorded_schema(rows.table()), is_shared);
  if (!fields.empty() && !is_shared && !table.order_by.empty() &&
      (table.delete_when || table.delete_missing)) {
    fields.push_back({.name = kUnrankedColumn,
                      .type = {iceberg::TypeKind::kBoolean},
                      .doc = "A delete that has the rank of the row which it ended"});
  }
  const TableName name = tombstones_of(table.name);
  const auto base = TRY(context.catalog.find_table(context.branch, name));
  const bool is_own =
      base && (base->metadata.properties.contains(kTombstonesKey) || is_placeholder(base->metadata));
  if (!is_own && (fields.empty() || (!will_add && !is_shared))) return nullptr;
  if (!is_own && base) {
    return fail(
        "{} is where Tarn keeps the versions that do not show in {}; rename the table of that "
        "name with `tarn rename --table`",
        name.text(), table.name.text());
  }

  const bool is_reshaped = !fields.empty() && !(base && same_columns(fields, base->metadata.schema().fields));
  std::span<const iceberg::PartitionTerm> terms = table.partition_by;
  if (table.mode->has_unique_key) terms = {};
  TableEdit edit = is_reshaped
                       ? TRY(TableEdit::begin(context.catalog, context.branch, name, base, fields, terms))
                       : TableEdit(*base);
  TRY(edit.set_properties(full_bounds_for(kRunIdColumn)));
  TRY(edit.set_properties({{kTombstonesKey, "true"}}));
  if (!fields.empty()) TRY(edit.set_properties(column_record(fields, edit.metadata().schema())));
  if (table.mode->has_unique_key) TRY(edit.set_properties(key_record(table.key, edit.metadata().schema())));
  if (is_shared) TRY(edit.set_properties({{kRankingKey, encode_ranking(table)}}));
  if (!fields.empty()) TRY(edit.set_partitioning(terms));
  auto tombstones = std::make_unique<Tombstones>(context, table, rows, std::move(edit));
  if (base && (from_scratch || is_reshaped ||
               base->metadata.default_spec_id != tombstones->metadata_.default_spec_id)) {
    tombstones->starts_empty_ = true;
    TRY(tombstones->pending_.drop_all());
    if (!from_scratch) TRY(tombstones->convert_from(base->metadata));
  }
  return tombstones;
}

// They follow a column that is renamed or widened.
Status Tombstones::convert_from(const iceberg::TableMetadata& stored) {
  const std::vector<Field> old_fields = recorded_schema(stored).fields;
  std::vector<std::string> columns;
  for (const Field& field : recorded_schema(metadata_).fields) {
    auto old = std::ranges::find(old_fields, field.name, &Field::name);
    if (old == old_fields.end() && !field.doc.empty())
      old = std::ranges::find(old_fields, field.doc, &Field::doc);
    columns.push_back(fmt::format("CAST({} AS {}) AS {}",
                                  old == old_fields.end() ? "NULL" : quote_name(old->name),
                                  query::sql_type(field.type), quote_name(field.name)));
  }
  const std::string rows =
      TRY(query::scan_sql(context_.store, stored, TRY(plan_scan(context_.store, stored))));
  // Once the table is no longer shared, an outranked row must not pass for a tombstone.
  const bool narrows = stored.schema().find(kOutrankedColumn) && !metadata_.schema().find(kOutrankedColumn);
  pending_.add(
      TRY(pending_.write({fmt::format("SELECT {} FROM ({}) WHERE {} IS NOT TRUE", join(columns, ", "), rows,
                                      narrows ? kOutrankedColumn : "false")})));
  return {};
}

Result<std::vector<iceberg::DataFile>> Tombstones::write(const std::vector<iceberg::DataFile>& files) {
  std::vector<std::string> columns;
  const std::vector<Field> ranking = fields_for(table_, rows_.table().schema(), false);
  for (const Field& field : metadata_.schema().fields) {
    columns.push_back(
        iceberg::find_field(ranking, field.name)
            ? "t." + quote_name(field.name)
            : fmt::format("NULL::{} AS {}", query::sql_type(field.type), quote_name(field.name)));
  }
  // A file is of one partition.
  const std::string one_for_each =
      table_.mode->has_unique_key ? "" : fmt::format("DISTINCT ON ({})", query::kFileColumn);
  return pending_.write({fmt::format("SELECT {} {} FROM {} t", one_for_each, join(columns, ", "),
                                     TRY(rows_.rows_of(scan_of(files))))});
}

Result<std::optional<TableChange>> Tombstones::change() {
  iceberg::FileChanges changes = pending_.changes();
  if (changes.added.empty() && changes.removed.empty()) return std::nullopt;
  changes.replaces_rows = true;
  changes.starts_empty = starts_empty_;
  TRY(edit_.add_snapshot(context_.store, changes, context_.clock.now()));
  if (starts_empty_) TRY(edit_.forget_sourceless_specs());
  return edit_.change();
}

}  // namespace tarn
