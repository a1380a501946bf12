#pragma once

#include <vector>

#include "table/pending_snapshot.h"
#include "table/settings.h"

namespace tarn {

// For a table with no key: each row of `deletes` takes out one row that has the same values, the oldest
// first.
Status delete_equal_rows(const TableSettings& table, PendingSnapshot& pending,
                         const std::vector<iceberg::DataFile>& deletes);

}  // namespace tarn
