#pragma once

// Files of position deletes. Those that Tarn makes name one data file each, so a scan opens none in vain, and
// each goes with its data file.

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "iceberg/scan.h"

namespace tarn::iceberg {

// For the paths of data files, places in them, ascending and each once.
using RowPositions = std::map<std::string, std::vector<std::int64_t>, std::less<>>;

void sort_positions(std::vector<std::int64_t>& positions);

// The rows that position deletes have taken from each of the scan's data files.
Result<RowPositions> read_deleted_positions(ObjectStore& store, const Scan& scan);

// A new file in the table's folder, under the data file's spec and partition.
Result<DataFile> write_deletes_of(ObjectStore& store, const TableMetadata& table, const DataFile& data,
                                  std::vector<std::int64_t> positions);

// `file` gives the path, the partition and the referenced data file.
Result<DataFile> write_delete_file(ObjectStore& store, const DataFile& file, const RowPositions& rows);

}  // namespace tarn::iceberg
