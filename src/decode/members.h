#pragma once

// For passes that write records anew, member by member. For use within decode/ only.

#include <string>
#include <string_view>
#include "decode/json_walk.h"

namespace tarn::decode {

// Checks and consumes a value, and returns its text.
inline std::string_view take(JsonWalker& json) {
  const JsonWalker::Mark start = json.mark();
  json.skip(1);
  return json.text_since(start);
}

inline void append_member(std::string& out, std::string_view raw_key, std::string_view value) {
  out.append(out.ends_with('{') ? "\"" : ",\"").append(raw_key).append("\":").append(value);
}

// Consumes a record, and visits the members that the decoder sees in it.
template <typename Visit>
void for_each_member(JsonWalker& json, Visit visit) {
  if (json.peek() == '{') {
    for (bool more = json.enter('}'); more; more = json.next('}')) {
      const std::string_view key = json.take_key();
      visit(key, take(json));
    }
  } else if (json.peek() == '[') {
    std::size_t place = 0;
    for (bool more = json.enter(']'); more; more = json.next(']')) visit(std::to_string(place++), take(json));
  } else {
    visit("value", take(json));
  }
}

}  // namespace tarn::decode
