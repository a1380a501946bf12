#pragma once

// Loads in which a row depends on the records before it: history, soft deletes, partial updates, missing
// keys, and deletes that have no rank.
//
// DuckDB sorts the records of the keys concerned, with what the table holds of them. A rule then takes each
// key's records one by one in the order of their origins, and all that it needs for the next is stored. So
// the result is the same however the crawls are shared out among loads.

#include <optional>
#include <span>
#include <vector>
#include "raw/manifest.h"
#include "table/children.h"
#include "table/mode/mode.h"

namespace tarn {

struct FoldedCrawl {
  std::string run_id;
  Slot slot;
  const StagedFiles& files;
  bool is_whole = false;  // the keys that it lacks are deleted
  std::vector<raw::Truncation> truncations;
};

struct Fold {
  const TableSettings& table;
  PendingSnapshot& rows;
  PendingSnapshot* tombstones;  // null if there are none, and none can come
  std::span<ChildRows> children;
  const iceberg::TableMetadata& of_partial_rows;
  std::vector<FoldedCrawl> crawls;  // in slot order
  bool is_late = false;             // the table holds a crawl of a later slot
  // If crawls are taken out, the first slot of those and of the ones that come.
  std::optional<Timestamp> redoes_from;
};

// Whether the load needs more than the greatest record of each key.
Result<bool> needs_fold(const Fold& fold);

// Whether a delete among the crawls has no value in table.order_by.
Result<bool> has_unranked_deletes(const Fold& fold);

// Applies the crawls, once the rows that they replace are out. False, with the pending snapshots of no use,
// if a late crawl cannot be put in its place: the later ones must then be applied again.
Result<bool> run_fold(const Fold& fold);

}  // namespace tarn
