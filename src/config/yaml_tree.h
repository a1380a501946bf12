#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>
#include "base/error.h"

namespace tarn {

// A YAML value, with its aliases and `<<` resolved. Unlike the parser's own nodes, it can be shared by
// threads.
struct YamlTree {
  enum class Kind : std::uint8_t { kNull, kScalar, kList, kMap };

  struct Entry {
    std::string key;  // empty in a list
    int line = 0;
    std::shared_ptr<const YamlTree> value;
  };

  Kind kind = Kind::kNull;
  std::string text;
  bool is_plain = false;  // a scalar with no quotes, which may be a number or a boolean
  std::vector<Entry> entries;

  // Null if it has none.
  const Entry* find(std::string_view key) const;
};

// The file's text, which is refused if it is too large. `name` is how messages call it.
Result<std::string> read_yaml_file(const std::string& path, const std::string& name);

// Errors are kUsage, and name the line.
Result<std::shared_ptr<const YamlTree>> parse_yaml(const std::string& text, const std::string& name);

}  // namespace tarn
