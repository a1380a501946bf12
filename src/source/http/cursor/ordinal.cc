#include "source/http/cursor/ordinal.h"

#include <algorithm>

#include "base/text.h"

namespace tarn::crawl {
namespace {

constexpr int kScale = 9;
constexpr Int128 kOne = 1'000'000'000;
// In the order of TimeUnit.
constexpr std::array<Int128, 4> kScaledPerMicro{kOne / kMicrosPerSecond, kOne / 1000, kOne, kOne * 1000};

}  // namespace

Result<Ordinal> Ordinal::parse(const decode::FieldValue& value, const std::string& format) {
  Ordinal ordinal;
  ordinal.value_ = value;
  ordinal.format_ = format;
  // A digit is left free, so that adding a step cannot overflow.
  const auto number =
      format.empty() ? parse_decimal(value.text, kMaxDecimalPrecision - 1, kScale) : std::nullopt;
  if (number) {
    ordinal.kind_ = Kind::kNumber;
    ordinal.magnitude_ = *number;
  } else if (const auto time =
                 format.empty() ? parse_date_time(value.text) : parse_date_time(value.text, format)) {
    ordinal.kind_ = Kind::kTime;
    ordinal.time_ = *time;
    ordinal.magnitude_ = time->micros;
    if (time->has_offset && format.empty() && !value.text.ends_with('Z')) ordinal.respell();
  } else if (!format.empty() || value.kind != decode::FieldValue::Kind::kString ||
             value.text.find_first_of(" /,:.") != std::string::npos) {
    // Such text is likely a date, and would silently sort wrong.
    return fail(
        "{} is not a number, an RFC 3339 time or a plain identifier; for other times set incremental.format",
        excerpt(value.json()));
  }
  return ordinal;
}

void Ordinal::respell() {
  if (kind_ == Kind::kNumber) {
    value_.text = format_decimal(magnitude_, kScale);
    value_.text.erase(value_.text.find_last_not_of('0') + 1);
    if (value_.text.ends_with('.')) value_.text.pop_back();
    return;
  }
  const Timestamp time = from_micros(static_cast<std::int64_t>(magnitude_));
  if (!format_.empty()) {
    const auto micros = to_micros(time) - floor_div(to_micros(time), kMicrosPerSecond) * kMicrosPerSecond;
    value_.text = format_timestamp(time, replace_all(format_, "%f", fmt::format("{:06}", micros)));
    return;
  }
  std::string text = format_timestamp(time);
  constexpr std::size_t kDateLength = 10;
  if (time_.has_time) text[kDateLength] = value_.text[kDateLength];
  if (!time_.has_offset) text.resize(time_.has_time ? text.size() - 1 : kDateLength);
  value_.text = text;
}

Result<Ordinal> Ordinal::plus(const Step& step, std::optional<TimeUnit> unit) const {
  const auto* count = std::get_if<std::int64_t>(&step);
  const auto* duration = std::get_if<Duration>(&step);
  if ((!count || *count == 0) && (!duration || duration->count() == 0)) return *this;

  Ordinal sum = *this;
  if (kind_ == Kind::kNumber && count) {
    sum.magnitude_ += *count * kOne;
  } else if (kind_ == Kind::kNumber && unit) {
    sum.magnitude_ += duration->count() * kScaledPerMicro[std::to_underlying(*unit)];
  } else if (kind_ == Kind::kTime && duration) {
    sum.magnitude_ += duration->count();
  } else if (kind_ == Kind::kWord) {
    return fail(
        "nothing can be added to {}, which is neither a number nor a time; remove `add` and `lookback`",
        excerpt(value_.json()));
  } else {
    return fail("{} is a {}", excerpt(value_.json()),
                duration ? "number: to move it by a duration, set incremental.unit"
                         : "time: give `add` a unit, as in 1ms");
  }
  sum.respell();
  return sum;
}

Result<std::strong_ordering> Ordinal::compare(const Ordinal& other) const {
  if (kind_ == other.kind_ && kind_ != Kind::kWord) return magnitude_ <=> other.magnitude_;
  if (kind_ == Kind::kTime || other.kind_ == Kind::kTime) {
    return fail("cannot compare {} with {}: only one of them is a time", excerpt(value_.json()),
                excerpt(other.value_.json()));
  }
  // By length first, which is right both for identifiers of one width and for counters such as "ev9" and
  // "ev10".
  return std::pair<std::size_t, const std::string&>(value_.text.size(), value_.text) <=>
         std::pair<std::size_t, const std::string&>(other.value_.text.size(), other.value_.text);
}

std::optional<Ordinal> Ordinal::spelled_like(const Ordinal& other) const {
  if (kind_ != other.kind_ && (other.kind_ != Kind::kWord || kind_ == Kind::kTime)) return std::nullopt;
  if (kind_ != Kind::kTime || !format_.empty()) return *this;
  Ordinal same = other;
  same.magnitude_ = magnitude_;
  same.respell();
  // Read again, since a date has no room for a time of day.
  return parse(same.value_).value_or(*this);
}

bool Ordinal::is_after(Timestamp time, std::optional<TimeUnit> unit) const {
  if (kind_ == Kind::kTime) return magnitude_ > to_micros(time);
  return kind_ == Kind::kNumber && unit &&
         magnitude_ > to_micros(time) * kScaledPerMicro[std::to_underlying(*unit)];
}

std::optional<Timestamp> Ordinal::time(std::optional<TimeUnit> unit) const {
  if (kind_ == Kind::kWord || (kind_ == Kind::kNumber && !unit)) return std::nullopt;
  const Int128 micros =
      kind_ == Kind::kTime ? magnitude_ : floor_div(magnitude_, kScaledPerMicro[std::to_underlying(*unit)]);
  constexpr Int128 kYear9999 = Int128{253'402'300'799} * kMicrosPerSecond;
  return micros > kYear9999 || micros < -kYear9999
             ? std::nullopt
             : std::optional(from_micros(static_cast<std::int64_t>(micros)));
}

Ordinal::Guess Ordinal::guess_time(Timestamp now) const {
  constexpr std::int64_t kEarliest = 1'000'000'000 * kMicrosPerSecond;  // in 2001
  if (kind_ != Kind::kNumber || magnitude_ < kEarliest * kScaledPerMicro[0]) return Guess::kNoTime;
  const bool is_past = std::ranges::any_of(kScaledPerMicro, [&](Int128 scale) {
    return magnitude_ >= kEarliest * scale && magnitude_ <= to_micros(now) * scale;
  });
  return is_past ? Guess::kPast : Guess::kFuture;
}

bool precedes(const decode::FieldValue& value, const decode::FieldValue& other, const std::string& format) {
  if (!value.has_value() || !other.has_value()) return false;
  const auto first = Ordinal::parse(value, format);
  const auto second = Ordinal::parse(other, format);
  return first && second && first->compare(*second).value_or(std::strong_ordering::equal) < 0;
}

}  // namespace tarn::crawl
