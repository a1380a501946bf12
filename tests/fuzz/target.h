#pragma once

// What a fuzz target is. It opens no connection, and touches no file outside a temporary folder of its own.

#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace tarn::fuzz {

using Seeds = std::vector<std::string>;

struct Target {
  std::string_view name;
  // Throws if a property does not hold. Returns whether the parser took the input, as it must every seed:
  // a target whose inputs are all refused would check next to nothing.
  bool (*check)(std::string_view input) = nullptr;
  Seeds (*seeds)() = nullptr;
};

// Those that are linked into this program.
const std::vector<Target>& targets();
// For the initializer of a global in the target's file.
bool enlist(const Target& target) noexcept;

void require(bool holds, std::string_view property,
             std::source_location place = std::source_location::current());

// Whether there is a value. What there is instead must be the user's mistake, and say something.
template <typename T>
bool is_taken(const Result<T>& result, std::source_location place = std::source_location::current()) {
  require(result || (result.error().kind == ErrorKind::kUsage && !result.error().message.empty()),
          result ? "" : "a refusal is a usage error, unlike: " + result.error().message, place);
  return result.has_value();
}

// Removes what comes before the first separator, and the separator; for inputs of several parts.
std::string_view take_part(std::string_view& input, char separator = '\n');

}  // namespace tarn::fuzz
