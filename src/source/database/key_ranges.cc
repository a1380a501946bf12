#include "source/database/key_ranges.h"

#include <algorithm>

#include "base/text.h"

namespace tarn::database {
namespace {

// Spelled out, since MySQL uses no index for (a, b) > (1, 2).
std::string compare_key(std::span<const std::string> names, std::string_view how,
                        std::span<const std::string> values) {
  if (names.size() == 1) return fmt::format("{} {} {}", names[0], how, values[0]);
  return fmt::format("({0} {1}= {2} AND ({0} {1} {2} OR {3}))", names[0], how[0], values[0],
                     compare_key(names.subspan(1), how, values.subspan(1)));
}

}  // namespace

std::int64_t bytes_per_range(std::int64_t table_bytes) {
  return std::clamp<std::int64_t>(table_bytes / 16, 4 << 20, 64 << 20);
}

std::vector<std::string> ranges_between(std::span<const std::string> names,
                                        std::span<const KeyLiterals> bounds) {
  if (bounds.empty()) return {};
  std::vector<std::string> all(1);
  for (const KeyLiterals& bound : bounds) {
    all.back() += (all.back().empty() ? "" : " AND ") + compare_key(names, "<", bound);
    all.push_back(compare_key(names, ">=", bound));
  }
  return all;
}

Result<std::vector<std::string>> walk_ranges(
    std::span<const std::string> names, std::int64_t rows,
    const std::function<Result<KeyLiterals>(const std::string& clauses)>& find) {
  std::vector<KeyLiterals> bounds;
  while (true) {
    const std::string after = bounds.empty() ? "" : "WHERE " + compare_key(names, ">", bounds.back());
    KeyLiterals next =
        TRY(find(fmt::format("{} ORDER BY {} LIMIT 1 OFFSET {}", after, join(names, ", "), rows)));
    // A literal need not be the very value, and a checkpoint holds only UTF-8.
    if (next.empty() || (!bounds.empty() && next == bounds.back()) || !std::ranges::all_of(next, is_utf8))
      return ranges_between(names, bounds);
    bounds.push_back(std::move(next));
  }
}

}  // namespace tarn::database
