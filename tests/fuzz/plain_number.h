#pragma once

// A decimal number as text, with no arithmetic that could overflow or round: to judge faster parsers by.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tarn::fuzz {

struct PlainNumber {
  bool is_negative = false;
  std::string digits;         // with no zero at either end; so none for zero
  std::int64_t exponent = 0;  // the power of ten of the last digit
  bool is_json = false;       // by its spelling

  // An optional sign, digits with an optional point anywhere among them, and an optional exponent.
  static std::optional<PlainNumber> parse(std::string_view text);

  // The number times 10^scale, if that is an integer of at most `precision` digits.
  std::optional<std::string> unscaled(int precision, int scale) const;

  // In value.
  bool operator==(const PlainNumber& other) const {
    return is_negative == other.is_negative && digits == other.digits && exponent == other.exponent;
  }
};

}  // namespace tarn::fuzz
