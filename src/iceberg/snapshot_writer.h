#pragma once

#include <vector>

#include "iceberg/manifest.h"
#include "iceberg/scan.h"

namespace tarn::iceberg {

struct FileChanges {
  std::vector<DataFile> added;
  std::vector<LiveFile> removed;  // from a scan of the snapshot that the new one follows
  bool same_rows = false;         // the files were only rearranged
  bool replaces_rows = false;     // it is meant as more than an append, even if it removes nothing
  bool starts_empty = false;      // every file is removed, and no old manifest is read or kept
  bool merge_all_manifests = false;
  Properties summary;  // besides the standard counts
};

// Writes the manifests and the manifest list of a snapshot that follows the table's current one. It is not
// part of the table until a catalog commits it. A delete file that names one data file goes with it.
//
// Small manifests are merged on the way, so that the work per commit and the length of the list stay small
// however many commits a table has seen.
Result<Snapshot> write_snapshot(ObjectStore& store, const TableMetadata& table, const FileChanges& asked,
                                Timestamp now);

// How many of these manifests FileChanges::merge_all_manifests would rewrite.
std::int64_t count_mergeable(const std::vector<Manifest>& manifests);

}  // namespace tarn::iceberg
