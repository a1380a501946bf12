#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "source/http/settings.h"

namespace tarn::crawl {

// A time with no offset is read as UTC but may be local, and so seem to be this far ahead.
constexpr std::chrono::hours kMaxZoneOffset{14};

// A cursor or key, ordered by what it means and not by how it is spelled: 9 comes before "10", and
// 08:00-05:00 after 12:00Z.
class Ordinal {
 public:
  // `format` is a strptime format, if the value is a time in one.
  static Result<Ordinal> parse(const decode::FieldValue& value, const std::string& format = "");

  // As it was written, except that a time with an offset is in UTC.
  const decode::FieldValue& value() const { return value_; }
  // `unit` is what a number counts, which a duration needs.
  Result<Ordinal> plus(const Step& step, std::optional<TimeUnit> unit = std::nullopt) const;
  // Fails for a time against anything else.
  Result<std::strong_ordering> compare(const Ordinal& other) const;
  // The same value in the other's spelling; none if it is not of that kind.
  std::optional<Ordinal> spelled_like(const Ordinal& other) const;

  // Whether it is a time, or a number that counts `unit`, and later than this one.
  bool is_after(Timestamp time, std::optional<TimeUnit> unit) const;
  // If it is a time, or a number that counts `unit`.
  std::optional<Timestamp> time(std::optional<TimeUnit> unit) const;

  // What a number would be if it counted time, in whichever unit, and this were the present.
  enum class Guess : std::uint8_t { kNoTime, kPast, kFuture };
  Guess guess_time(Timestamp now) const;

 private:
  enum class Kind : std::uint8_t { kNumber, kTime, kWord };

  void respell();

  Kind kind_ = Kind::kWord;
  Int128 magnitude_ = 0;  // a scaled number, or microseconds
  decode::FieldValue value_;
  DateTime time_;
  std::string format_;
};

// Null, missing or empty.
inline bool is_undated(const decode::FieldValue& value) { return !value.has_value() || value.text.empty(); }

// False if the two cannot be compared.
bool precedes(const decode::FieldValue& value, const decode::FieldValue& other, const std::string& format);

}  // namespace tarn::crawl
