#pragma once

// Which files maintenance replaces.

#include <vector>

#include "datafile/delete_writer.h"

namespace tarn {

// The data files to rewrite: each partition's small ones, and those that have lost enough rows. Any that an
// equality delete may reach is among them. `deleted` is of the scan.
Result<std::vector<iceberg::LiveFile>> choose_data_files(ObjectStore& store,
                                                         const iceberg::TableMetadata& table,
                                                         const iceberg::Scan& all,
                                                         const iceberg::RowPositions& deleted);

// Splits chosen files into groups of one partition, each worth about one new file.
Result<std::vector<std::vector<iceberg::LiveFile>>> group_for_rewriting(
    const iceberg::TableMetadata& table, const std::vector<iceberg::LiveFile>& files);

// What leaves each of a scan's data files with one file of position deletes at most, which names no other.
struct DeleteMerge {
  std::vector<iceberg::LiveFile> to_drop;
  std::vector<iceberg::LiveFile> to_write_for;  // data files
};
DeleteMerge choose_delete_files(const iceberg::Scan& scan, const iceberg::RowPositions& deleted);

}  // namespace tarn
