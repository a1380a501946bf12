#include "table/mode/mode.h"

#include <algorithm>
#include <ranges>

namespace tarn {
namespace {

class Append final : public Mode {
 public:
  Append() : Mode({.name = "append", .only_appends = true}) {}

  Result<bool> may_uncover_rows(const ModeContext& /*context*/, const RowOrigins& /*outdated*/,
                                const std::vector<Incoming>& /*incoming*/) const override {
    return false;
  }
};

class Overwrite final : public Mode {
 public:
  Overwrite() : Mode({.name = "overwrite", .needs_full_crawls = true, .keeps_last_crawl = true}) {}

  Status add(const ModeContext& context, const Incoming& incoming) const override {
    TRY(context.pending.drop_all());
    return Mode::add(context, incoming);
  }

  Result<bool> may_uncover_rows(const ModeContext& /*context*/, const RowOrigins& /*outdated*/,
                                const std::vector<Incoming>& incoming) const override {
    return incoming.empty();
  }
};

}  // namespace

Status Mode::add(const ModeContext& context, const Incoming& incoming) const {
  context.pending.add(incoming.rows);
  if (context.tombstones) context.tombstones->add(incoming.tombstones);
  return {};
}

const Mode& append_mode() {
  static const Append mode;
  return mode;
}

const Mode& overwrite_mode() {
  static const Overwrite mode;
  return mode;
}

const std::vector<const Mode*>& modes() {
  static const std::vector all{&append_mode(), &overwrite_mode(), &overwrite_partitions_mode(), &merge_mode(),
                               &history_mode()};
  return all;
}

const Mode* find_mode(std::string_view name) {
  const auto found = std::ranges::find(modes(), name, &Mode::name);
  return found == modes().end() ? nullptr : *found;
}

std::vector<std::string> mode_names() {
  return {std::from_range, std::views::transform(modes(), &Mode::name)};
}

}  // namespace tarn
