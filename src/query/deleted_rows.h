#pragma once

// Rows that are deleted by position, for SQL. A function of Tarn's own tests each batch of rows against
// bitmaps. A join with the delete files takes over ten times as long as the scan itself, and get_bit() two to
// four times.

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "datafile/position_set.h"

struct AdbcConnection;

namespace tarn::query {

// By the path that DuckDB reports as a file's `filename`.
using DeletedRows = std::map<std::string, iceberg::PositionSet, std::less<>>;

// A condition on the rows of a read_parquet() of just these files. The bitmaps wait in this process for a
// database to run it, and are freed with the last database that has.
std::string is_not_among(DeletedRows rows);

// What the conditions in this SQL need. A database holds on to it.
std::vector<std::shared_ptr<const DeletedRows>> claim_deleted_rows(std::string_view sql);

// Gives the connection's database the function.
Status define_deleted_rows_function(const AdbcConnection& connection);

}  // namespace tarn::query
