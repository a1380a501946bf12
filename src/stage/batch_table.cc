#include "stage/batch_table.h"

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <algorithm>
#include <numeric>
#include "base/text.h"
#include "query/scan_sql.h"

namespace tarn {

BatchTable::BatchTable(const iceberg::Schema& schema, const iceberg::Constants& constants,
                       std::string_view sql) {
  const std::string text = ascii_lower(sql);
  const bool may_name_all = text.contains("columns") || text.contains("unnamed_subquery") ||
                            text.find_first_of("*#") != std::string::npos;
  int index = 0;
  for (const iceberg::Field& field : schema.fields) {
    std::string value = "NULL";
    if (constants.contains(field.id)) {
      value = query::quote_text(constants.at(field.id));
    } else {
      if (may_name_all || field.name.contains('"') || text.contains(ascii_lower(field.name))) {
        named_.push_back(index);
        value = fmt::format("c{}", index);
      }
      ++index;
    }
    columns_ += fmt::format("CAST({} AS {}) AS {}, ", value, query::sql_type(field.type),
                            query::quote_name(field.name));
  }
  columns_ += query::kRowColumn;
}

// With each row's position, from `first` on.
iceberg::Batch BatchTable::named_columns(const arrow::RecordBatch& batch, std::int64_t first) const {
  std::vector<std::int64_t> positions(batch.num_rows());
  std::ranges::iota(positions, first);
  arrow::FieldVector fields{arrow::field(query::kRowColumn, arrow::int64())};
  arrow::ArrayVector columns{
      std::make_shared<arrow::Int64Array>(batch.num_rows(), arrow::Buffer::FromVector(std::move(positions)))};
  for (const int index : named_) {
    columns.push_back(batch.column(index));
    fields.push_back(arrow::field(fmt::format("c{}", index), columns.back()->type()));
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), batch.num_rows(), std::move(columns));
}

Status BatchTable::with_rows(query::Connection& connection, const std::vector<iceberg::Batch>& batches,
                             std::size_t lane,
                             const std::function<Status(const std::string& rows)>& use) const {
  std::vector<iceberg::Batch> inputs;
  for (std::int64_t count = 0; const iceberg::Batch& batch : batches) {
    inputs.push_back(named_columns(*batch, count));
    count += batch->num_rows();
  }
  const std::string table = fmt::format("lane_{}", lane);
  TRY(connection.create_table(table, std::move(inputs)));
  TRY(use(fmt::format("(SELECT {} FROM {})", columns_, table)));
  return connection.execute("DROP TABLE " + table);
}

}  // namespace tarn
