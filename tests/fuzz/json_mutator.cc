#include "fuzz/json_mutator.h"

#include <vector>

#include "base/text.h"
#include "fuzz/plain_json.h"
#include "fuzz/target.h"

namespace tarn::fuzz {
namespace {

// The ends of types, and values of another type than was expected.
constexpr std::string_view kOddValues =
    R"(null true "" [] {} [[]] [null] 0 1 -1 2 999 1000 1.5 -0 1e2 1e300 2147483646 2147483647 2147483648 )"
    R"(-2147483648 4294967297 9007199254740993 9223372036854775807 9223372036854775808 -9223372036854775808 )"
    R"(99999999999999999999999999999999999999 "\u0000" "\ud83c\udf0a" "9999-12-31T23:59:59.999999Z")";

struct Place {
  const PlainJson* value;
  std::string_view entry;  // with its key, if it has one
};

void collect(const PlainJson& parent, std::vector<Place>& places) {
  const char* start = parent.source.begin() + 1;
  for (const PlainJson& child : parent.children) {
    const std::string_view entry(start, child.source.end());
    places.push_back({&child, entry.substr(entry.find_first_not_of(" \t\r\n,"))});
    collect(child, places);
    start = child.source.end();
  }
}

}  // namespace

std::optional<std::string> mutate_json(std::string_view input, std::minstd_rand& random,
                                       void (*mutate_bytes)(std::string&)) {
  std::string_view rest = input;
  while (!rest.empty() && rest[0] != '{' && rest[0] != '[') take_part(rest);
  const auto root = PlainJson::parse(rest);
  std::vector<Place> places;
  if (root) collect(*root, places);
  if (places.empty()) return std::nullopt;

  const auto pick = [&](const auto& choices) { return choices[random() % choices.size()]; };
  const auto replace = [&](std::string_view part, std::string_view with) {
    return std::string(input).replace(part.begin() - input.begin(), part.size(), with);
  };
  const auto [value, entry] = pick(places);
  const Place other = pick(places);
  switch (random() % 8) {
    case 0: return replace(value->source, other.value->source);
    case 1: return replace(entry, fmt::format("{0},{0}", entry));
    case 2: {
      const bool fits = (entry == value->source) == (other.entry == other.value->source);
      return replace(entry, fmt::format("{},{}", fits ? other.entry : entry, entry));
    }
    case 3: {
      const std::string_view after = trim({entry.end(), input.end()});
      const std::string_view before = trim({input.begin(), entry.begin()});
      if (after.starts_with(',')) return replace({entry.begin(), after.begin() + 1}, "");
      return replace({before.end() - (before.ends_with(',') ? 1 : 0), entry.end()}, "");
    }
    case 4:
    case 5: return replace(value->source, pick(split(kOddValues, ' ')));
    default: {
      const bool is_string = value->kind == PlainJson::Kind::kString;
      std::string text(is_string ? value->text : value->source);
      mutate_bytes(text);
      return replace(value->source, is_string ? json_string(text) : text);
    }
  }
}

}  // namespace tarn::fuzz
