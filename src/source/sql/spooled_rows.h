#pragma once

#include <functional>
#include "decode/batches.h"
#include "query/duckdb.h"

namespace tarn {

// Reads the rows to their end, into a scratch file. Each call of the result then gives all of them again, in
// the same order, which a query that is run twice need not.
Result<std::function<Result<decode::BatchSource>()>> spool_rows(query::Rows& rows);

}  // namespace tarn
