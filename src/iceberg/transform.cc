#include "iceberg/transform.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "base/text.h"
#include "base/time.h"

namespace tarn::iceberg {
namespace {

using Kind = Transform::Kind;

// In the order of Kind.
const std::vector<std::string>& transform_names() {
  static const std::vector<std::string> names{"identity", "bucket", "truncate", "year",
                                              "month",    "day",    "hour",     "void"};
  return names;
}

// MurmurHash3, the 32-bit x86 variant with seed 0, as the Iceberg specification requires.
std::uint32_t murmur3(std::string_view bytes) {
  const auto scrambled = [](std::string_view block) {
    std::uint32_t word = 0;
    block.copy(reinterpret_cast<char*>(&word), sizeof word);
    return std::rotl(word * 0xcc9e2d51U, 15) * 0x1b873593U;
  };
  std::uint32_t hash = 0;
  std::string_view rest = bytes;
  for (; rest.size() >= 4; rest.remove_prefix(4)) {
    hash = std::rotl(hash ^ scrambled(rest), 13) * 5 + 0xe6546b64U;
  }
  hash ^= scrambled(rest) ^ static_cast<std::uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16) * 0x85ebca6bU;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
  return hash ^ hash >> 16;
}

Literal truncate(const Literal& value, const Type& type, int width) {
  switch (type.kind) {
    case TypeKind::kString: return std::string(first_code_points(std::get<std::string>(value), width));
    case TypeKind::kBinary: return std::get<std::string>(value).substr(0, width);
    case TypeKind::kDecimal: return floor_div<Int128>(std::get<Int128>(value), width) * width;
    default: {
      // Just above a type's least value the result wraps around, as it does in every other implementation.
      const Int128 rounded = floor_div<Int128>(std::get<std::int64_t>(value), width) * width;
      return type.kind == TypeKind::kInt ? static_cast<std::int32_t>(rounded)
                                         : static_cast<std::int64_t>(rounded);
    }
  }
}

std::int64_t count_since_1970(Kind unit, std::int64_t value, const Type& type) {
  if (unit == Kind::kHour) return floor_div(value, kMicrosPerHour);
  const std::int64_t days = type.kind == TypeKind::kDate ? value : floor_div(value, kMicrosPerDay);
  if (unit == Kind::kDay) return days;
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
  const std::int64_t years = static_cast<int>(date.year()) - 1970;
  return unit == Kind::kYear ? years : years * 12 + static_cast<unsigned>(date.month()) - 1;
}

}  // namespace

std::int32_t bucket_hash(const Literal& value, const Type& type) {
  const bool integer = std::holds_alternative<std::int64_t>(value);
  return static_cast<std::int32_t>(
      murmur3(integer ? to_bytes(value, {TypeKind::kLong}) : to_bytes(value, type)));
}

Result<Transform> Transform::parse(std::string_view text) {
  const std::string name = ascii_lower(text.substr(0, text.find('[')));
  const auto found = std::ranges::find(transform_names(), name);
  if (found == transform_names().end()) {
    return fail(ErrorKind::kUsage, "`{}` is not a partition transform{}", excerpt(name),
                suggestion(name, transform_names()));
  }
  Transform transform{static_cast<Kind>(found - transform_names().begin())};
  const std::string_view argument = text.substr(name.size());
  if (transform.kind != Kind::kBucket && transform.kind != Kind::kTruncate) {
    if (!argument.empty()) return fail(ErrorKind::kUsage, "`{}` takes no number", name);
    return transform;
  }
  const auto width =
      argument.ends_with(']') ? parse_integer(argument.substr(1, argument.size() - 2)) : std::nullopt;
  if (!width || *width < 1 || *width > std::numeric_limits<int>::max()) {
    return fail(ErrorKind::kUsage, "`{0}` needs a positive number, as in \"{0}(16, id)\"", name);
  }
  transform.width = static_cast<int>(*width);
  return transform;
}

std::string_view Transform::name() const {
  return kind == Kind::kUnknown ? unknown_text : transform_names()[std::to_underlying(kind)];
}

std::string Transform::text() const {
  return width > 0 ? fmt::format("{}[{}]", name(), width) : std::string(name());
}

bool Transform::accepts(const Type& source) const {
  if (kind == Kind::kUnknown) return true;
  if (source.is_nested()) return false;
  if (source.is_timestamp_ns()) return kind != Kind::kTruncate;
  switch (kind) {
    case Kind::kIdentity:
    case Kind::kVoid: return true;
    case Kind::kBucket: return source.kind != TypeKind::kBoolean && !source.is_floating();
    case Kind::kTruncate:
      return std::ranges::contains(std::array{TypeKind::kInt, TypeKind::kLong, TypeKind::kDecimal,
                                              TypeKind::kString, TypeKind::kBinary},
                                   source.kind);
    case Kind::kHour: return source.is_timestamp();
    default: return source.is_timestamp() || source.kind == TypeKind::kDate;
  }
}

Type Transform::result_type(const Type& source) const {
  if (kind == Kind::kDay) return {TypeKind::kDate};
  if (kind == Kind::kUnknown) return {TypeKind::kUnknown};
  return is_temporal() || kind == Kind::kBucket ? Type{TypeKind::kInt} : source;
}

Literal Transform::apply(const Literal& value, const Type& source) const {
  if (is_null(value)) return {};
  if (source.is_timestamp_ns() && kind != Kind::kIdentity) {
    return apply(floor_div(std::get<std::int64_t>(value), kNanosPerMicro), {TypeKind::kTimestamp});
  }
  switch (kind) {
    case Kind::kIdentity: return value;
    case Kind::kVoid:
    case Kind::kUnknown: return {};
    case Kind::kBucket: return std::int64_t{(bucket_hash(value, source) & 0x7fffffff) % width};
    case Kind::kTruncate: return truncate(value, source, width);
    default: return count_since_1970(kind, std::get<std::int64_t>(value), source);
  }
}

std::string Transform::describe(const Literal& result, const Type& source) const {
  if (is_null(result) || !is_temporal() || kind == Kind::kDay) return to_text(result, result_type(source));
  const std::int64_t count = std::get<std::int64_t>(result);
  if (kind == Kind::kYear) return fmt::format("{:04}", 1970 + count);
  const std::int64_t per_whole = kind == Kind::kMonth ? 12 : 24;
  const std::int64_t whole = floor_div(count, per_whole);
  const std::int64_t part = count - whole * per_whole;
  return kind == Kind::kMonth ? fmt::format("{:04}-{:02}", 1970 + whole, part + 1)
                              : fmt::format("{}-{:02}", format_date(whole), part);
}

}  // namespace tarn::iceberg
