#pragma once

#include <functional>
#include <string>
#include <vector>
#include "datafile/table_writer.h"
#include "query/duckdb.h"

namespace tarn {

// Shows a decoder's batches to DuckDB as rows of the table. DuckDB copies what it is given, so it gets only
// the columns that some SQL may name, and the others are null.
class BatchTable {
 public:
  BatchTable() = default;
  BatchTable(const iceberg::Schema& schema, const iceberg::Constants& constants, std::string_view sql);

  // Calls `use` with a subquery for the rows, whose last column, kRowColumn, counts them from 0.
  Status with_rows(query::Connection& connection, const std::vector<iceberg::Batch>& batches,
                   std::size_t lane, const std::function<Status(const std::string& rows)>& use) const;

 private:
  iceberg::Batch named_columns(const arrow::RecordBatch& batch, std::int64_t first) const;

  std::string columns_;     // a select list
  std::vector<int> named_;  // among those of a batch
};

}  // namespace tarn
