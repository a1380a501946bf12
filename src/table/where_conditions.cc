#include "table/where_conditions.h"

#include <algorithm>

#include "base/text.h"
#include "config/template.h"
#include "table/sql_references.h"

namespace tarn {
namespace {

Slot far_from(Slot slot) {
  using namespace std::chrono_literals;
  constexpr auto kChangesEveryPart = std::chrono::days(400) + 1h + 1min + 1s;
  return {slot.start + kChangesEveryPart, slot.end + kChangesEveryPart};
}

// The conjuncts of `where` that depend on the slot, or those that do not.
Result<std::string> conditions(query::Connection& connection, const Template& where, Slot slot,
                               bool on_slot) {
  const std::string here = TRY(where.render({slot}, Quoting::kSql));
  const std::string there = TRY(where.render({far_from(slot)}, Quoting::kSql));
  if (here == there) return on_slot ? "true" : fmt::format("({}\n)", here);
  std::vector<std::string> parts = TRY(conjuncts(connection, here));
  const std::vector<std::string> elsewhere = TRY(conjuncts(connection, there));
  std::erase_if(parts,
                [&](const std::string& part) { return std::ranges::contains(elsewhere, part) == on_slot; });
  parts.emplace_back("true");
  return "((" + join(parts, ") AND (") + "))";
}

}  // namespace

Result<std::string> slot_conditions(query::Connection& connection, const Template& where, Slot slot) {
  return conditions(connection, where, slot, true);
}

Result<std::string> lasting_conditions(query::Connection& connection, const Template& where) {
  return conditions(connection, where, {}, false);
}

}  // namespace tarn
