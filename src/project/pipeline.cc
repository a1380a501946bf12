#include "project/pipeline.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace tarn {

bool Pipeline::uses(std::string_view variable) const {
  return std::ranges::any_of(source->templates, [&](const Template& text) {
    return std::ranges::contains(text.variable_names(), variable);
  });
}

// What a child asks for is decided by its parent's crawl of the same slot.
bool Pipeline::is_by_slot() const {
  return !is_chain() &&
         (asks_for_slot() || !parent().empty() || (!is_remote() && table && table->has_slot_columns));
}

bool Pipeline::crawls_only_parts() const {
  if (tracks_files()) return !table || !table->needs_full_crawls();
  return is_incremental() || has_slot_as_lower_bound || (uses("slot.start") && uses("slot.end"));
}

bool Pipeline::is_current_only() const {
  return schedule && is_remote() && !is_incremental() && !is_by_slot() && !source->keeps_only_present;
}

bool Pipeline::mentions(const std::string& word) const {
  if (!query()) return false;
  std::string text = " " + ascii_lower(query()->sql.source().source) + " ";
  std::erase_if(text, [](char c) { return c == '"' || c == '`'; });
  const std::string wanted = ascii_lower(word);
  const auto is_in_name = [](unsigned char c) { return std::isalnum(c) || c == '_' || c >= 0x80; };
  for (std::size_t at = text.find(wanted, 1); at != std::string::npos; at = text.find(wanted, at + 1)) {
    if (!is_in_name(text[at - 1]) && !is_in_name(text[at + wanted.size()])) return true;
  }
  return false;
}

bool Pipeline::reads(const TableName& other) const {
  return query() && query()->tables.contains(ascii_lower(other.text()));
}

bool Pipeline::depends_on(const Pipeline& input) const {
  const auto is_read = [&](const TableName& one) { return reads(one); };
  return name != input.name && (parent() == input.name || leader() == input.name ||
                                (input.table && std::ranges::any_of(input.table->names(), is_read)));
}

bool Pipeline::needs_rising_slots() const {
  return is_incremental() ||
         (!is_by_slot() && table && !table->mode->only_appends && !table->has_slot_columns);
}

Refresh Pipeline::refresh() const {
  if (!query() || reads(table->name)) return Refresh::kNever;
  if (table->mode->keeps_last_crawl) return Refresh::kNewest;
  if (asks_for_slot()) return Refresh::kEverySlot;
  return table->mode->only_appends || table->has_slot_columns ? Refresh::kNever : Refresh::kByNewRun;
}

Slot Pipeline::slot_at(Timestamp start_time) const {
  return {start_time, schedule ? schedule->first_after(start_time) : start_time};
}

}  // namespace tarn
