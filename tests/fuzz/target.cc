#include "fuzz/target.h"

#include <algorithm>
#include <stdexcept>

namespace tarn::fuzz {
namespace {

std::vector<Target>& enlisted() {
  static std::vector<Target> all;
  return all;
}

}  // namespace

const std::vector<Target>& targets() { return enlisted(); }

bool enlist(const Target& target) noexcept {
  enlisted().push_back(target);
  return true;
}

void require(bool holds, std::string_view property, std::source_location place) {
  if (holds) return;
  throw std::logic_error(fmt::format("{}:{}: broken: {}", place.file_name(), place.line(), property));
}

std::string_view take_part(std::string_view& input, char separator) {
  const std::string_view part = input.substr(0, input.find(separator));
  input.remove_prefix(std::min(part.size() + 1, input.size()));
  return part;
}

}  // namespace tarn::fuzz
