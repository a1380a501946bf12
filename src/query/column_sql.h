#pragma once

// SQL that takes a column as a file has it to the column as the table has it now.

#include <string>

#include "iceberg/schema.h"

namespace tarn::query {

// Parts are matched by field id at every depth. `value` is of the `stored` field. That is null if the file
// lacks it, and the result is then its initial default.
Result<std::string> column_sql(const std::string& value, const iceberg::Field* stored,
                               const iceberg::Field& wanted);

// The first type of this kind in `type`, at any depth.
const iceberg::Type* find_kind(const iceberg::Type& type, iceberg::TypeKind kind);

const iceberg::Field* with_id(const std::vector<iceberg::Field>& fields, int id);

}  // namespace tarn::query
