#pragma once

#include <string>
#include <vector>
#include "table/pending_snapshot.h"

namespace tarn {

// A subquery for the stored rows that the pending snapshot has dropped, deleted or written anew. Only these
// columns may be used.
Result<std::string> removed_rows(const PendingSnapshot& pending, const std::vector<std::string>& columns);

}  // namespace tarn
