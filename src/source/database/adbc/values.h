#pragma once

// A driver's Arrow values, in the types that a table has. docs/database-types.md has the table.

#include <arrow/type_fwd.h>

#include "source/database/connection.h"

namespace tarn::database::adbc {

Column column_of(const std::shared_ptr<arrow::Field>& field);

// The batch has a column for each of the builder's, though perhaps not of the type that it was described
// with.
Status put_rows(const arrow::RecordBatch& batch, RowBuilder& rows);

}  // namespace tarn::database::adbc
