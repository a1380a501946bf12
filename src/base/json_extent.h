#pragma once

#include <cstdint>
#include <string_view>

namespace tarn {

// What decides the cost of a Json: copying or printing one recurses by its depth, and reading an object takes
// time by the square of its keys.
struct JsonExtent {
  std::int64_t depth = 0;
  std::int64_t keys = 0;

  // Without parsing the text, which need not be valid.
  static JsonExtent of(std::string_view text);
};

}  // namespace tarn
