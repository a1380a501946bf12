#pragma once

// Eight characters of a number at a time, within one register.

#include <bit>
#include <cstdint>
#include <cstring>

namespace tarn {

static_assert(std::endian::native == std::endian::little);

// The first character is in the lowest byte.
inline std::uint64_t word_at(const char* text) {
  std::uint64_t word = 0;
  std::memcpy(&word, text, sizeof word);
  return word;
}

class DigitWord {
 public:
  // Of one to eight characters, with zeros in front to make eight. Eight bytes must be readable.
  explicit DigitWord(const char* text, std::size_t count = 8)
      : digits_((word_at(text) ^ '0' * kEachByte) << (64 - 8 * count)) {}
  DigitWord() = default;

  // The lowest bit that is set lies in the first byte that is no digit.
  std::uint64_t non_digits() const { return ((digits_ + 0x76 * kEachByte) | digits_) & 0x80 * kEachByte; }

  // Joins neighbours three times: digits to pairs, to fours, to all eight.
  std::uint64_t value() const {
    const std::uint64_t pairs = (digits_ * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ff;
    const std::uint64_t fours = (pairs * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffff;
    return (fours * (10'000ULL << 32 | 1)) >> 32;
  }

 private:
  static constexpr std::uint64_t kEachByte = 0x0101010101010101;

  std::uint64_t digits_ = 0;
};

}  // namespace tarn
