#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/error.h"

namespace tarn {

// For metadata only. Records never pass through this type: it holds fractions as doubles.
using Json = nlohmann::ordered_json;

// What decides the cost of a Json: copying or printing one recurses by its depth, and reading an object takes
// time by the square of its keys.
struct JsonExtent {
  std::int64_t depth = 0;
  std::int64_t keys = 0;

  // Without parsing the text, which need not be valid.
  static JsonExtent of(std::string_view text);
};

Result<Json> parse_json(std::string_view text);

// One line, or indented. Bytes that are not UTF-8 become U+FFFD.
std::string dump(const Json& json, int indent = -1);

// Hands `json` to `read`, which may let Json's accessors throw on a missing or mistyped key.
template <typename Read>
std::invoke_result_t<Read, const Json&> read_parsed(const Json& json, Read read) {
  try {
    return read(json);
  } catch (const Json::exception& error) {
    return fail("unexpected content: {}", error.what());
  }
}

template <typename Read>
std::invoke_result_t<Read, const Json&> read_json(std::string_view text, Read read) {
  return read_parsed(TRY(parse_json(text)), std::move(read));
}

// A key that may be absent or null.
template <typename T>
std::optional<T> optional_key(const Json& object, std::string_view key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return std::nullopt;
  return found->get<T>();
}

// The array or object under a key that may be absent; in that case there is nothing to iterate over.
const Json& elements(const Json& object, std::string_view key);

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace tarn
