#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "base/numbers.h"
#include "iceberg/schema.h"

namespace tarn::iceberg {

// One value of a primitive type, which is kept beside it. Values of one type order as Iceberg orders them,
// and a promotion (int to long, float to double, a wider decimal) leaves the representation alone.
//
//   monostate  null
//   int64_t    int, long, date (days), time and timestamps (microseconds, or nanoseconds by their type)
//   double     float, double
//   Int128     decimal, unscaled
//   string     string, uuid, fixed, binary
using Literal = std::variant<std::monostate, bool, std::int64_t, double, Int128, std::string>;

constexpr std::int64_t kNanosPerMicro = 1000;

inline bool is_null(const Literal& value) { return std::holds_alternative<std::monostate>(value); }
bool is_nan(const Literal& value);

// The spec's single-value serialization, used for bounds. `value` is not null.
std::string to_bytes(const Literal& value, const Type& type);
// Null if the bytes cannot be a value of the type.
Literal from_bytes(std::string_view bytes, const Type& type);

// Big-endian two's complement, in `size` bytes or else as few as possible.
std::string to_big_endian(Int128 value, std::size_t size = 0);
Int128 from_big_endian(std::string_view bytes);

std::string to_text(const Literal& value, const Type& type);

// Bounds of long strings and binaries are cut to 16 characters or bytes. An upper bound may cease to exist.
Literal shorten_lower_bound(Literal bound, const Type& type);
Literal shorten_upper_bound(Literal bound, const Type& type);

}  // namespace tarn::iceberg
