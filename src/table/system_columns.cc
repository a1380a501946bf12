#include "table/system_columns.h"

#include <algorithm>

#include "base/text.h"
#include "raw/manifest.h"
#include "table/column_record.h"

namespace tarn {

std::vector<iceberg::Field> validity_fields(Past past) {
  const auto time = [](const char* name, const char* doc) {
    return iceberg::Field{.name = name, .type = {iceberg::TypeKind::kTimestampTz}, .doc = doc};
  };
  if (past == Past::kNothing) return {};
  if (past == Past::kDeletedRows) return {time(kDeletedAtColumn, "When the source deleted this row")};
  return {time(kValidFromColumn, "When this version began"),
          time(kValidToColumn, "When this version ended; null while it is current")};
}

std::string is_current_sql(Past past) {
  return past == Past::kNothing ? "true" : fmt::format("t.{} IS NULL", validity_fields(past).back().name);
}

bool is_system_column(const iceberg::Field& field) {
  const auto is_validity = [&](Past past) {
    return std::ranges::contains(validity_fields(past), field.doc, &iceberg::Field::doc);
  };
  return std::ranges::contains(kSystemColumns, field.name) || field.doc == kSlotDoc ||
         is_validity(Past::kDeletedRows) || is_validity(Past::kVersions);
}

iceberg::Constants constants_of(const iceberg::TableMetadata& table, const CrawlRecord& crawl) {
  const raw::SlotParts slot(crawl.slot);
  const std::map<std::string, std::string> values{
      {"ds", slot.ds}, {"hr", slot.hr}, {"min", slot.min}, {kRunIdColumn, crawl.run_id}};
  iceberg::Constants constants;
  for (const iceberg::Field& field : recorded_schema(table).fields) {
    if (is_system_column(field) && values.contains(field.name)) constants[field.id] = values.at(field.name);
  }
  return constants;
}

Status check_column_name(std::string_view name) {
  const std::string lower = ascii_lower(name);
  if (name.empty() || std::ranges::contains(kSystemColumns, lower) ||
      std::ranges::contains(kMetadataColumns, lower)) {
    return fail(ErrorKind::kUsage, "the name `{}` is reserved; choose another, and use `from`", name);
  }
  if (name.contains('.')) {
    return fail(ErrorKind::kUsage,
                "a column's name has no dots; for a nested value write NAME: {{from: {}, type: ...}}",
                excerpt(name));
  }
  return {};
}

}  // namespace tarn
