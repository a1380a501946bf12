#pragma once

// The hash of a row's key. Files store it, so it can never change.

#include <cstdint>
#include <span>
#include <string_view>

#include "datafile/arrow_types.h"

namespace tarn::iceberg {

// Not floats, of which unlike bytes can be equal.
bool is_hashable(const Type& type);
// Whether its values are held as integers of 32 or 64 bits.
bool is_integral(const Type& type);
std::int64_t integer_at(const arrow::ArrayData& array, std::int64_t row);

// Each takes one more column of the key into `hashes`, which start as zeros. The array is of the type that
// to_arrow gives.
void hash_column(const arrow::ArrayData& array, const Type& type, std::span<std::uint64_t> hashes);
void hash_constant(std::string_view value, std::span<std::uint64_t> hashes);

}  // namespace tarn::iceberg
