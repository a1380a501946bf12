#pragma once

// JSON by the grammar of RFC 8259 and nothing else, to judge faster parsers by. Numbers keep their digits.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tarn::fuzz {

struct PlainJson {
  enum class Kind : std::uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject };

  Kind kind = Kind::kNull;
  std::string key;          // in the parent; in an array, the index
  std::string_view source;  // as it is written
  std::string text;         // a string's characters, or another scalar's source
  std::vector<PlainJson> children;
  // Readers may differ on it: somewhere in it a key is repeated, or a surrogate stands alone.
  bool is_ambiguous = false;
  int depth = 0;

  // The text must outlive the result.
  static std::optional<PlainJson> parse(std::string_view text);

  bool is_container() const { return kind >= Kind::kArray; }
  // The last with this key, or else a null.
  const PlainJson& operator[](std::string_view name) const;
};

}  // namespace tarn::fuzz
