#include "table/equal_rows.h"

#include "base/text.h"
#include "query/scan_sql.h"
#include "table/column_record.h"
#include "table/system_columns.h"

namespace tarn {

Status delete_equal_rows(const TableSettings& table, PendingSnapshot& pending,
                         const std::vector<iceberg::DataFile>& deletes) {
  if (deletes.empty()) return {};
  std::vector<std::string> given{"'', 'ASC NULLS FIRST'"};
  std::vector<std::string> computed = given;
  for (const iceberg::Field& field : recorded_schema(pending.table()).fields) {
    if (is_system_column(field)) continue;
    // As text, -0 is not 0.
    (table.computes(field.name) ? computed : given)
        .push_back(fmt::format("{}{}, 'ASC NULLS FIRST'", query::quote_name(field.name),
                               field.type.is_floating() || field.type.is_nested() ? "::VARCHAR" : ""));
  }
  const std::string keys =
      fmt::format(R"(create_sort_key({}) AS "$given", create_sort_key({}) AS "$computed")", join(given, ", "),
                  join(computed, ", "));
  const iceberg::Scan scan = TRY(pending.files());
  // A computed value may come out otherwise now, so it need not be equal. But it may also be all that is left
  // of a value that tells two rows apart, so rows in which it is equal go first.
  return pending.delete_rows(
      scan, fmt::format(R"(FROM (WITH gone AS (SELECT {3}, count(*) AS "$alike" FROM {5} GROUP BY ALL)
        SELECT {0}, {1} FROM (
          SELECT *, row_number() OVER (PARTITION BY "$given", "$computed" ORDER BY {2}, {0}, {1}) <= "$alike" AS "$is_alike"
          FROM (SELECT {0}, {1}, {2}, {3} FROM {4})
          JOIN (SELECT "$given", sum("$alike") AS "$count" FROM gone GROUP BY 1) USING ("$given")
          LEFT JOIN gone USING ("$given", "$computed"))
        QUALIFY row_number() OVER (PARTITION BY "$given" ORDER BY "$is_alike" IS NOT TRUE, {2}, {0}, {1}) <= "$count"))",
                        query::kFileColumn, query::kRowColumn, kRunIdColumn, keys, TRY(pending.rows_of(scan)),
                        TRY(pending.rows_of(scan_of(deletes)))));
}

}  // namespace tarn
