#pragma once

#include <memory>
#include <string>
#include <vector>
#include "stage/batch_table.h"
#include "stage/table_layout.h"

namespace tarn {

// In a computed column's expression, a name is a column before it, or else a key of the record. So
// `price: {sql: price / 100}` reads the record's price.

// The names in the expressions, but for those of computed columns.
Result<std::vector<decode::Path>> keys_in_computed_columns(const TableSettings& table);

// What an expression can read.
struct ComputedInputs {
  const TableSettings& table;
  std::vector<iceberg::Field> fields;  // with the hidden ones, and with no computed one
  const HiddenColumns& hidden;
};

// Each with its declared type, or that of its expression. One whose type no value has shown yet is left out.
Result<std::vector<iceberg::Field>> computed_fields(const ComputedInputs& inputs);

// Has DuckDB fill the computed columns of batches. Thread-safe.
class ColumnComputer {
 public:
  // `schema` is that of the batches. Errors in the expressions show here, or else in fill().
  static Result<ColumnComputer> open(const TableSettings& table, const TableLayout& layout,
                                     const iceberg::Schema& schema, const iceberg::Constants& constants,
                                     Slot slot);

  Status fill(std::vector<iceberg::Batch>& batches, std::size_t lane) const;

 private:
  std::string select(const std::string& rows, std::size_t count) const;

  std::unique_ptr<query::Connection> database_;
  BatchTable batches_;
  iceberg::Schema computed_;
  std::vector<std::string> expressions_;  // for each of its fields
  std::vector<int> places_;               // likewise, among the columns of a batch
};

}  // namespace tarn
