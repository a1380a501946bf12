#pragma once

// A child's row has the origin of its parent's record. It is in the table exactly while the parent has a row
// of that origin, and has that row's key and validity. So children need to know nothing of modes.

#include <optional>
#include <span>
#include <string>
#include <vector>
#include "table/pending_snapshot.h"
#include "table/row_origins.h"
#include "table/settings.h"

namespace tarn {

// What a child's `parent_KEY` column is recorded as being read from. It goes by the source of the parent's
// column, and so follows a rename. `key` is from recorded_schema().
constexpr std::string_view kParentKeyPrefix = "$parent:";
std::string link_source(const iceberg::Field& key);

// Before the names of kOriginColumns, in ChildRows::heirs.
constexpr auto kDonorPrefix = "donor";

// The next version of a child, or of a child's child.
struct ChildRows {
  PendingSnapshot& pending;
  std::vector<iceberg::DataFile> elements;  // of all the incoming records, whether they win or not
  // Among the root's own children, the one that it is or descends from. None if it has left the file.
  std::optional<std::size_t> branch;
  // The origins of rows that have the elements of another record, and the origins of those.
  std::vector<iceberg::Batch> heirs;
};

// A SELECT of each record's origin and "$digest", which is equal for records with equal elements in that
// branch. `keys`, unless it is empty, names a table with the hashes of the keys that matter.
Result<std::string> digests_sql(const TableSettings& table, std::span<const ChildRows> children,
                                std::size_t branch, const std::string& keys);

// Gives the children the rows that go with the parent's pending snapshot. Their `outdated` rows are out
// already; or all of their rows, and of the parent's, if it `starts_empty`.
Status follow_parent(const TableSettings& table, PendingSnapshot& parent, const RowOrigins& outdated,
                     bool starts_empty, std::span<ChildRows> children);

}  // namespace tarn
