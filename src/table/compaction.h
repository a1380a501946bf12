#pragma once

#include <cstdint>

#include "table/context.h"

namespace tarn {

struct Compaction {
  std::int64_t files_before = 0;  // those rewritten, delete files among them
  std::int64_t files_after = 0;   // not known in a dry run
  std::int64_t manifests_merged = 0;
};

// Rewrites each partition's small files as few, and files that have lost many rows; merges delete files and
// small manifests. No row changes. If a load replaces one of the files meanwhile, the work is done again on
// what it left.
Result<Compaction> compact(const TableContext& context, const TableName& name, bool dry_run);

}  // namespace tarn
