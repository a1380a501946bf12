#include "table/equal_rows.h"

#include "base/text.h"
#include "query/scan_sql.h"
#include "table/column_record.h"
#include "table/system_columns.h"

namespace tarn {

Status delete_equal_rows(const TableSettings& table, PendingSnapshot& pending,
                         const std::vector<iceberg::DataFile>& deletes) {
  if (deletes.empty()) return {};
  std::vector<std::string> terms;
  for (const iceberg::Field& field : recorded_schema(pending.table()).fields) {
    if (is_system_column(field) || table.computes(field.name)) continue;
    // As text, -0 is not 0.
    terms.push_back(fmt::format("{}{}, 'ASC NULLS FIRST'", query::quote_name(field.name),
                                field.type.is_floating() || field.type.is_nested() ? "::VARCHAR" : ""));
  }
  const std::string values = fmt::format("create_sort_key({})", join(terms, ", "));
  const iceberg::Scan scan = TRY(pending.files());
  return pending.delete_rows(
      scan, fmt::format(R"(SELECT {0}, {1} FROM (SELECT {0}, {1}, {2}, {3} AS "$values" FROM {4})
                           JOIN (SELECT {3} AS "$values", count(*) AS "$count" FROM {5} GROUP BY 1) USING ("$values")
                           QUALIFY row_number() OVER (PARTITION BY "$values" ORDER BY {2}, {0}, {1}) <= "$count")",
                        query::kFileColumn, query::kRowColumn, kRunIdColumn, values,
                        TRY(pending.rows_of(scan)), TRY(pending.rows_of(scan_of(deletes)))));
}

}  // namespace tarn
