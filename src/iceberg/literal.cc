#include "iceberg/literal.h"

#include <utf8proc.h>

#include <array>
#include <cmath>
#include <cstring>

#include "base/text.h"
#include "base/time.h"

namespace tarn::iceberg {
namespace {

constexpr std::size_t kBoundLength = 16;

template <typename T>
std::string little_endian(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Bounds written before a promotion keep their old width, so the width tells which type they were.
template <typename Narrow, typename Wide>
Literal from_little_endian(std::string_view bytes) {
  Narrow narrow{};
  Wide wide{};
  if (bytes.size() == sizeof narrow) {
    std::memcpy(&narrow, bytes.data(), bytes.size());
    return Wide{narrow};
  }
  if (bytes.size() != sizeof wide) return {};
  std::memcpy(&wide, bytes.data(), bytes.size());
  return wide;
}

// Four bytes are from when the column was a date.
Literal timestamp_from(std::string_view bytes, std::int64_t ticks_per_day) {
  Literal value = from_little_endian<std::int32_t, std::int64_t>(bytes);
  if (bytes.size() != sizeof(std::int32_t)) return value;
  std::int64_t ticks = 0;
  return __builtin_mul_overflow(std::get<std::int64_t>(value), ticks_per_day, &ticks) ? Literal()
                                                                                      : Literal(ticks);
}

std::string format_nanos(std::int64_t nanos) {
  constexpr std::int64_t kPerSecond = kMicrosPerSecond * kNanosPerMicro;
  const Timestamp second = from_micros(floor_div(nanos, kPerSecond) * kMicrosPerSecond);
  return fmt::format("{}.{:09}", replace_all(format_timestamp(second), "Z", ""),
                     (nanos % kPerSecond + kPerSecond) % kPerSecond);
}

Literal next_string(std::string_view prefix) {
  for (std::size_t kept = kBoundLength; kept-- > 0;) {
    const std::string_view head = first_code_points(prefix, kept);
    std::int32_t last = 0;
    utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(head.end()), prefix.end() - head.end(), &last);
    const std::int32_t raised = last == 0xd7ff ? 0xe000 : last + 1;  // over the surrogates
    if (last < 0 || !utf8proc_codepoint_valid(raised)) continue;
    std::array<char, 4> encoded{};
    const auto size = utf8proc_encode_char(raised, reinterpret_cast<std::uint8_t*>(encoded.data()));
    return std::string(head).append(encoded.data(), size);
  }
  return {};
}

Literal next_binary(std::string prefix) {
  while (prefix.ends_with('\xff')) prefix.pop_back();
  if (prefix.empty()) return {};
  prefix.back() = static_cast<char>(prefix.back() + 1);
  return prefix;
}

}  // namespace

bool is_nan(const Literal& value) {
  return std::holds_alternative<double>(value) && std::isnan(std::get<double>(value));
}

std::string to_bytes(const Literal& value, const Type& type) {
  switch (type.kind) {
    case TypeKind::kBoolean: return little_endian(std::get<bool>(value));
    case TypeKind::kInt:
    case TypeKind::kDate: return little_endian(static_cast<std::int32_t>(std::get<std::int64_t>(value)));
    case TypeKind::kLong:
    case TypeKind::kTime:
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampNs:
    case TypeKind::kTimestampTzNs:
    case TypeKind::kTimestampTz: return little_endian(std::get<std::int64_t>(value));
    case TypeKind::kFloat: return little_endian(static_cast<float>(std::get<double>(value)));
    case TypeKind::kDouble: return little_endian(std::get<double>(value));
    case TypeKind::kDecimal: return to_big_endian(std::get<Int128>(value));
    default: return std::get<std::string>(value);
  }
}

Literal from_bytes(std::string_view bytes, const Type& type) {
  switch (type.kind) {
    case TypeKind::kBoolean: return bytes.size() == 1 ? Literal(bytes[0] != 0) : Literal();
    case TypeKind::kInt:
    case TypeKind::kDate:
    case TypeKind::kLong:
    case TypeKind::kTime:
    case TypeKind::kTimestampTzNs:
    case TypeKind::kTimestampTz: return from_little_endian<std::int32_t, std::int64_t>(bytes);
    case TypeKind::kTimestamp: return timestamp_from(bytes, kMicrosPerDay);
    case TypeKind::kTimestampNs: return timestamp_from(bytes, kMicrosPerDay * kNanosPerMicro);
    case TypeKind::kFloat:
    case TypeKind::kDouble: return from_little_endian<float, double>(bytes);
    case TypeKind::kDecimal: return bytes.empty() ? Literal() : Literal(from_big_endian(bytes));
    default: return std::string(bytes);
  }
}

std::string to_big_endian(Int128 value, std::size_t size) {
  if (size == 0) {
    const Int128 magnitude = value < 0 ? ~value : value;
    for (size = 1; size < sizeof value && magnitude >> (8 * size - 1) != 0;) ++size;
  }
  std::string bytes(size, '\0');
  for (std::size_t i = size; i-- > 0; value >>= 8) bytes[i] = static_cast<char>(value);
  return bytes;
}

Int128 from_big_endian(std::string_view bytes) {
  UInt128 value = !bytes.empty() && (bytes[0] & 0x80) ? ~UInt128{0} : 0;
  for (const unsigned char byte : bytes) value = value << 8 | byte;
  return static_cast<Int128>(value);
}

std::string to_text(const Literal& value, const Type& type) {
  if (is_null(value)) return "null";
  switch (type.kind) {
    case TypeKind::kBoolean: return std::get<bool>(value) ? "true" : "false";
    case TypeKind::kInt:
    case TypeKind::kLong: return std::to_string(std::get<std::int64_t>(value));
    case TypeKind::kFloat: return fmt::to_string(static_cast<float>(std::get<double>(value)));
    case TypeKind::kDouble: return fmt::to_string(std::get<double>(value));
    case TypeKind::kDecimal: return format_decimal(std::get<Int128>(value), type.scale);
    case TypeKind::kDate: return format_date(std::get<std::int64_t>(value));
    case TypeKind::kTime: return format_time_of_day(std::get<std::int64_t>(value));
    case TypeKind::kTimestamp:
      return replace_all(format_timestamp(from_micros(std::get<std::int64_t>(value))), "Z", "");
    case TypeKind::kTimestampTz: return format_timestamp(from_micros(std::get<std::int64_t>(value)));
    case TypeKind::kTimestampNs: return format_nanos(std::get<std::int64_t>(value));
    case TypeKind::kTimestampTzNs: return format_nanos(std::get<std::int64_t>(value)) + "Z";
    case TypeKind::kString: return std::get<std::string>(value);
    case TypeKind::kUuid: return format_uuid(std::get<std::string>(value));
    default: return to_base64(std::get<std::string>(value));
  }
}

Literal shorten_lower_bound(Literal bound, const Type& type) {
  if (auto* bytes = std::get_if<std::string>(&bound)) {
    if (type.kind == TypeKind::kString) bytes->resize(first_code_points(*bytes, kBoundLength).size());
    if (type.kind == TypeKind::kBinary) bytes->resize(std::min(bytes->size(), kBoundLength));
  }
  return bound;
}

Literal shorten_upper_bound(Literal bound, const Type& type) {
  const Literal prefix = shorten_lower_bound(bound, type);
  if (prefix == bound) return bound;
  const auto& bytes = std::get<std::string>(prefix);
  return type.kind == TypeKind::kString ? next_string(bytes) : next_binary(bytes);
}

}  // namespace tarn::iceberg
