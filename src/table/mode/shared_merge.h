#pragma once

// Mode `merge`, in a table that several pipelines load.
//
// Each pipeline has at most one version of a key, its own winner: a row of the table, an outranked row among
// the tombstones, or a tombstone. Which row shows follows from those versions alone, and so does not depend
// on the order of loads, and comes right again when one pipeline's are replayed, withdrawn or dropped:
//
// - A tombstone says that the key has left its pipeline's part of the table. So it removes those older rows
//   of other pipelines for which that pipeline's `where` holds, and no others. With `delete_when` alone, its
//   part is the whole table.
// - Of the rows that remain, the greatest shows.

#include <string>

#include "table/context.h"
#include "table/pending_snapshot.h"
#include "table/settings.h"

namespace tarn {

// The pipelines that load one table.
struct SharedTable {
  std::string project_folder;  // where relative paths in their SQL start
  // None if it no longer loads the table.
  std::function<Result<std::optional<TableSettings>>(const std::string& pipeline)> settings_of;
};

struct SharedMerge {
  const TableContext& context;
  const TableSettings& table;
  SharedTable writers;
  std::string pipeline;  // whose settings `table` has
  PendingSnapshot& rows;
  PendingSnapshot& tombstones;
  bool has_withdrawn = false;  // versions have been taken out, so any outranked row may show again
};

// Takes the place of Mode::finish().
Status resolve_shared_merge(const SharedMerge& merge);

}  // namespace tarn
