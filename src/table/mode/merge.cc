// Modes `merge` and `history`. Loads that need more than the greatest record of each key go by table/fold/.

#include <fmt/ranges.h>

#include <ranges>
#include <set>

#include "decode/decoder.h"
#include "table/mode/mode.h"
#include "table/mode/winners.h"
#include "table/system_columns.h"

namespace tarn {
namespace {

class Merge : public Mode {
 public:
  Merge(const char* mode, Past kept) : Mode({.name = mode, .has_unique_key = true, .past = kept}) {}

  Status check(const TableSettings& table) const override {
    return table.key.empty() ? fail("{} needs table.key, the columns that identify a row", name) : Status();
  }

  std::map<std::string, std::string> describe(const TableSettings& table) const override {
    // By its place in the record, since a column may be renamed.
    const auto source_of = [&](const std::string& column) {
      const auto declared =
          std::ranges::find(table.declaration.columns, column, &decode::DeclaredColumn::name);
      return declared == table.declaration.columns.end() ? column : decode::to_text(declared->from);
    };
    const std::set<std::string> key(std::from_range, std::views::transform(table.key, source_of));
    std::string order;
    for (const SortKey& term : table.order_by)
      order += (term.least_wins ? "-" : "+") + source_of(term.column);
    return {{"table.key", fmt::to_string(fmt::join(key, " "))}, {"table.order_by", order}};
  }

  // A crawl that is the whole set leaves nothing of those before it.
  Status add(const ModeContext& context, const Incoming& incoming) const override {
    if (context.table.delete_missing) {
      TRY(context.pending.drop_all());
      if (context.tombstones) TRY(context.tombstones->drop_all());
    }
    return Mode::add(context, incoming);
  }

  Status finish(const ModeContext& context) const override { return keep_winners(context); }

  Result<bool> may_uncover_rows(const ModeContext& context, const RowOrigins& outdated,
                                const std::vector<Incoming>& incoming) const override {
    if (context.table.delete_missing) return incoming.empty();
    return merge_may_uncover_rows(context, outdated, incoming);
  }

  std::vector<std::string> tombstone_columns(const TableSettings& table) const override {
    std::vector<std::string> columns;
    const auto add_once = [&](const std::string& column) {
      if (!std::ranges::contains(columns, column)) columns.push_back(column);
    };
    for (const std::string& column : table.key) add_once(column);
    for (const SortKey& key : table.order_by) add_once(key.column);
    columns.append_range(kOriginColumns);
    return columns;
  }
};

class History final : public Merge {
 public:
  History() : Merge("history", Past::kVersions) {}

  // Where versions begin at their slots, the table can be wound back to any slot.
  SlotRange competing_slots(const TableSettings& table, Timestamp slot) const override {
    return table.order_by.empty() && !table.follows_log ? SlotRange{.from = slot} : SlotRange();
  }

  std::vector<std::string> tombstone_columns(const TableSettings& table) const override {
    std::vector<std::string> columns = Merge::tombstone_columns(table);
    columns.emplace_back(kValidFromColumn);
    return columns;
  }
};

}  // namespace

const Mode& merge_mode() {
  static const Merge mode("merge", Past::kNothing);
  return mode;
}

const Mode& history_mode() {
  static const History mode;
  return mode;
}

}  // namespace tarn
