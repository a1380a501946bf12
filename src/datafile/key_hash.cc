#include "datafile/key_hash.h"

#include <arrow/array/data.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>

#include "base/hash.h"

namespace tarn::iceberg {
namespace {

// A step of SplitMix64.
std::uint64_t mix_in(std::uint64_t hash, std::uint64_t value) {
  hash += value + 0x9e3779b97f4a7c15;
  hash = (hash ^ (hash >> 30)) * 0xbf58476d1ce4e5b9;
  hash = (hash ^ (hash >> 27)) * 0x94d049bb133111eb;
  return hash ^ (hash >> 31);
}

std::uint64_t hash_bytes(std::string_view bytes) { return static_cast<std::uint64_t>(fingerprint(bytes)); }

}  // namespace

bool is_hashable(const Type& type) { return !type.is_nested() && !type.is_floating(); }

bool is_integral(const Type& type) {
  switch (type.kind) {
    case TypeKind::kInt:
    case TypeKind::kLong:
    case TypeKind::kDate:
    case TypeKind::kTime:
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz: return true;
    case TypeKind::kDecimal: return type.precision <= kMaxShortDecimalPrecision;
    default: return false;
  }
}

std::int64_t integer_at(const arrow::ArrayData& array, std::int64_t row) {
  const arrow::Type::type id = array.type->id();
  const bool is_narrow = id == arrow::Type::INT32 || id == arrow::Type::DATE32;
  return is_narrow ? array.GetValues<std::int32_t>(1)[row] : array.GetValues<std::int64_t>(1)[row];
}

void hash_column(const arrow::ArrayData& array, const Type& type, std::span<std::uint64_t> hashes) {
  const std::uint8_t* valid = array.MayHaveNulls() ? array.buffers[0]->data() : nullptr;
  const auto each = [&](const auto& value_of) {
    for (std::int64_t row = 0; row < std::ssize(hashes); ++row) {
      const bool is_null = valid && !arrow::bit_util::GetBit(valid, array.offset + row);
      hashes[row] = mix_in(hashes[row], is_null ? 0 : static_cast<std::uint64_t>(value_of(row)));
    }
  };
  if (is_integral(type)) {
    each([&](std::int64_t row) { return integer_at(array, row); });
  } else if (type.kind == TypeKind::kBoolean) {
    const auto* bits = array.GetValues<std::uint8_t>(1, 0);
    each([&](std::int64_t row) { return arrow::bit_util::GetBit(bits, array.offset + row); });
  } else if (type.kind == TypeKind::kString || type.kind == TypeKind::kBinary) {
    const auto* offsets = array.GetValues<std::int32_t>(1);
    const char* bytes = array.GetValues<char>(2, 0);
    each([&](std::int64_t row) { return hash_bytes({bytes + offsets[row], bytes + offsets[row + 1]}); });
  } else {
    const std::size_t width = array.type->byte_width();
    const char* bytes = array.GetValues<char>(1, 0);
    each([&](std::int64_t row) { return hash_bytes({bytes + (array.offset + row) * width, width}); });
  }
}

void hash_constant(std::string_view value, std::span<std::uint64_t> hashes) {
  const std::uint64_t of_value = hash_bytes(value);
  for (std::uint64_t& hash : hashes) hash = mix_in(hash, of_value);
}

}  // namespace tarn::iceberg
