#pragma once

// A page that Tarn has written as Parquet often has the very columns of its table. Those are then copied into
// the data files as they are, and only the columns that say where a row came from are encoded.

#include <optional>

#include "source/records.h"
#include "stage/decoding.h"

namespace tarn {

// None if the records must be decoded: to be cast, filtered, partitioned or indexed.
Result<std::optional<Decoded>> splice_pages(ObjectStore& store, const DecodeTarget& target,
                                            const Records& records);

}  // namespace tarn
