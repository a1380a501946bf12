#pragma once

// The deleted rows of one data file in format 3: a Roaring bitmap, in a blob of a Puffin file. The manifest
// says where the blob is, so the Puffin file's own footer is not read.

#include <string_view>

#include "datafile/position_set.h"
#include "iceberg/manifest.h"

namespace tarn::iceberg {

bool is_deletion_vector(const DataFile& file);

// Each adds the positions to `deleted`, and returns how many there are. A blob is a bitmap with a checksum.
Result<std::int64_t> decode_roaring(std::string_view bitmap, PositionSet& deleted);
Result<std::int64_t> decode_deletion_vector(std::string_view blob, PositionSet& deleted);

// Errors are as in iceberg/damage.h.
Status read_deletion_vector(ObjectStore& store, const DataFile& file, PositionSet& deleted);

}  // namespace tarn::iceberg
