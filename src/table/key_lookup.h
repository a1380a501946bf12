#pragma once

#include <string>
#include <vector>

#include "table/pending_snapshot.h"

namespace tarn {

// With more, a lookup would read most pages of any table.
constexpr std::int64_t kMaxSoughtKeys = 64 << 10;

// A subquery for the rows of a scan that may have one of these keys: all that do, and any number of others.
// It has `columns`, which are at the top of the schema, and query::kFileColumn and query::kRowColumn.
//
// `keys` is a subquery with the columns `key`. If those are the table's own key, in any order, then files
// that have a key index are searched at once, and the others are left to DuckDB.
Result<std::string> rows_with_keys(PendingSnapshot& pending, const iceberg::Scan& scan,
                                   const std::vector<std::string>& key, const std::string& keys,
                                   const std::vector<std::string>& columns);

}  // namespace tarn
