#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "iceberg/literal.h"
#include "iceberg/schema.h"

namespace tarn::iceberg {

// A partition transform.
struct Transform {
  enum class Kind : std::uint8_t {
    kIdentity,
    kBucket,
    kTruncate,
    kYear,
    kMonth,
    kDay,
    kHour,
    kVoid,
    kUnknown
  };

  Kind kind = Kind::kIdentity;
  int width = 0;             // of bucket and truncate
  std::string unknown_text;  // format 3 has readers pass over a transform that they do not know

  // As in table metadata: "day", "bucket[16]". Errors are kUsage.
  static Result<Transform> parse(std::string_view text);
  std::string text() const;
  std::string_view name() const;

  bool accepts(const Type& source) const;
  Type result_type(const Type& source) const;
  bool is_temporal() const { return kind >= Kind::kYear && kind <= Kind::kHour; }
  // Whether no filter can go by its results.
  bool tells_nothing() const { return kind >= Kind::kVoid; }
  // Whether a <= b implies apply(a) <= apply(b).
  bool keeps_order() const { return kind != Kind::kBucket && !tells_nothing(); }

  Literal apply(const Literal& value, const Type& source) const;
  // A result as people read it, such as 2026-03 for a month.
  std::string describe(const Literal& result, const Type& source) const;

  bool operator==(const Transform&) const = default;
};

// The hash behind `bucket`.
std::int32_t bucket_hash(const Literal& value, const Type& type);

}  // namespace tarn::iceberg
