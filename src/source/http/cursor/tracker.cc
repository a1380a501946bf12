#include "source/http/cursor/tracker.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"

namespace tarn::crawl {
namespace {

using Order = Incremental::Order;

// More numbers than this above the present are no odd times, but identifiers.
constexpr std::size_t kMaxGuessed = 1000;

std::vector<UInt128> united(std::vector<UInt128> some, const std::vector<UInt128>& more) {
  some.append_range(more);
  std::ranges::sort(some);
  some.erase(std::ranges::unique(some).begin(), some.end());
  return some;
}

}  // namespace

Result<CursorTracker> CursorTracker::open(const Incremental& settings, const raw::CursorState& start,
                                          const raw::CursorState* end, const decode::FieldValue& cut_at,
                                          bool merges) {
  CursorTracker tracker(settings, start, end, merges);
  tracker.floor_ = TRY(tracker.parse(start.value));
  tracker.greatest_ =
      start.pending.has_value() || start.is_restart ? TRY(tracker.parse(start.pending)) : tracker.floor_;
  for (const raw::EarlyRecord& record : start.ahead) tracker.ahead_at_start_.insert(record.fingerprint);
  if (end) {
    tracker.ceiling_ = TRY(tracker.parse(end->value));
    tracker.cut_ = TRY(tracker.parse(cut_at));
    for (const raw::EarlyRecord& record : end->ahead) tracker.ahead_at_end_.insert(record.fingerprint);
  }
  tracker.guesses_ = !settings.unit && !ascii_lower(decode::to_text(settings.field)).ends_with("id");
  tracker.first_wanted_ = start.is_restart ? start.value : settings.initial;
  if (tracker.floor_ && !start.is_restart) {
    const Step step = settings.lookback > Duration() ? Step(-settings.lookback) : settings.add;
    tracker.first_wanted_ = TRY(tracker.floor_->plus(step, settings.unit)).value();
  }
  return tracker;
}

Result<std::optional<Ordinal>> CursorTracker::parse(const decode::FieldValue& value) const {
  if (is_undated(value)) return std::nullopt;
  return TRY(Ordinal::parse(value, settings_->format));
}

CursorValue CursorTracker::first_wanted() const {
  const auto ordinal = parse(first_wanted_).value_or(std::nullopt);
  return {first_wanted_, ordinal ? ordinal->time(settings_->unit) : std::nullopt};
}

Status CursorTracker::check_may_lack_field() const {
  const bool has_met_field = floor_ || greatest_ || end_ || !ahead_.empty() || !guessed_.empty();
  if (settings_->nulls != Incremental::Nulls::kUnstated || has_met_field) return {};
  return fail(
      "no record has `{}`; correct incremental.field, or if the API leaves it out of some, set "
      "incremental.nulls: load",
      decode::to_text(settings_->field));
}

// It moves no cursor, and an API may send it with every listing.
Result<bool> CursorTracker::admit_undated(UInt128 key) {
  if (settings_->nulls == Incremental::Nulls::kSkip) return false;
  if (settings_->nulls == Incremental::Nulls::kFail)
    return fail("it has no `{}`, and incremental.nulls is `fail`", decode::to_text(settings_->field));
  if (merges_) return true;
  if (key == 0) {
    return fail(
        "it has no `{}`, so each run could load it again; set table.key to tell it by, or incremental.nulls: "
        "skip",
        decode::to_text(settings_->field));
  }
  if (std::ranges::binary_search(start_->undated, key)) return false;
  if (end_) return std::ranges::binary_search(end_->undated, key);
  undated_.push_back(key);
  return true;
}

Result<bool> CursorTracker::admit(const decode::FieldValue& field_value, UInt128 key) {
  if (is_undated(field_value)) return admit_undated(key);
  const Ordinal value = *TRY(parse(field_value));
  TRY(check_order(value));
  const bool adds = !std::holds_alternative<std::monostate>(settings_->add);
  const UInt128 identity = key ^ fingerprint(value.value().text);

  const auto to_floor = floor_ ? TRY(value.compare(*floor_)) : std::strong_ordering::greater;
  if (to_floor < 0 && settings_->order == Order::kNewestFirst) {
    past_range_ = TRY(value.compare(*TRY(parse(first_wanted_)))) < 0;
  }
  const bool is_new = (adds && !start_->is_restart ? to_floor > 0 : to_floor >= 0) &&
                      !std::ranges::binary_search(start_->seen, identity) &&
                      !ahead_at_start_.contains(identity);
  if (end_) return TRY(is_within_recrawl(value, identity)) && (is_new || merges_);

  if (value.is_after(present_, settings_->unit)) {
    ahead_.emplace(identity, Early{value, is_new});
  } else if (guesses_ && value.guess_time(present_) == Ordinal::Guess::kFuture) {
    guessed_.emplace(identity, Early{value, is_new});
    guesses_ = guessed_.size() <= kMaxGuessed && start_->ahead.size() <= kMaxGuessed;
  } else {
    TRY(move_to(value, identity, is_new));
  }
  if (!merges_ && is_new && settings_->max_pages > 0) taken_.push_back(identity);
  return is_new || merges_;
}

// Records that tie with the end, but came after the first crawl, belong to the next one in the chain.
Result<bool> CursorTracker::is_within_recrawl(const Ordinal& value, UInt128 identity) {
  if (cut_ && TRY(value.compare(*cut_)) >= 0) return false;
  if (ahead_at_end_.contains(identity)) return true;
  const bool was_seen = merges_ || std::ranges::binary_search(end_->seen, identity);
  if (end_->resume_at.has_value()) return was_seen;
  if (!ceiling_) return false;
  const auto to_ceiling = TRY(value.compare(*ceiling_));
  if (to_ceiling > 0 && settings_->order == Order::kOldestFirst && ahead_at_end_.empty()) past_range_ = true;
  return to_ceiling < 0 || (to_ceiling == 0 && !end_->is_restart &&
                            (was_seen || !std::holds_alternative<std::monostate>(settings_->add)));
}

Status CursorTracker::hold_at(const decode::FieldValue& field_value) {
  const auto value = TRY(parse(field_value));
  if (value && (!held_ || TRY(value->compare(*held_)) < 0)) held_ = value;
  return {};
}

Status CursorTracker::check_order(const Ordinal& value) {
  if (settings_->order == Order::kUnknown) return {};
  const auto step = previous_ ? TRY(value.compare(*previous_)) : std::strong_ordering::equal;
  if (settings_->order == Order::kOldestFirst ? step < 0 : step > 0) {
    return fail("{} follows {}, against incremental.order; correct or remove that key",
                excerpt(value.value().json()), excerpt(previous_->value().json()));
  }
  previous_ = value;
  return {};
}

Status CursorTracker::move_to(const Ordinal& value, UInt128 identity, bool is_new) {
  if (start_->is_restart && TRY(value.compare(*floor_)) < 0) return {};
  const auto to_greatest = greatest_ ? TRY(value.compare(*greatest_)) : std::strong_ordering::greater;
  if (to_greatest > 0) {
    greatest_ = value;
    greatest_is_new_ = true;
    ties_.clear();
  }
  if (!merges_ && is_new && to_greatest >= 0 && std::holds_alternative<std::monostate>(settings_->add)) {
    ties_.push_back(identity);
  }
  return {};
}

// A wrong guess loses nothing: the records above the cursor are only fetched again, until they are too many.
Status CursorTracker::resolve_guesses() {
  const std::optional<Ordinal>& others = greatest_ ? greatest_ : floor_;
  const bool counts_time = guesses_ && others && others->guess_time(present_) == Ordinal::Guess::kPast;
  for (const auto& [identity, record] : std::exchange(guessed_, {})) {
    if (counts_time && TRY(record.value.compare(*others)) > 0) {
      ahead_.emplace(identity, record);
    } else {
      TRY(move_to(record.value, identity, record.is_new));
    }
  }
  return {};
}

Result<std::vector<raw::EarlyRecord>> CursorTracker::still_ahead(const std::optional<Ordinal>& cursor) const {
  std::vector<raw::EarlyRecord> records;
  for (const raw::EarlyRecord& record : start_->ahead) {
    if (!cursor || TRY(TRY(parse(record.value))->compare(*cursor)) >= 0) records.push_back(record);
  }
  for (const auto& [identity, record] : ahead_) {
    if (record.is_new) records.push_back({record.value.value(), identity});
  }
  return records;
}

Result<raw::CursorState> CursorTracker::finished() {
  if (end_) return *end_;
  raw::CursorState state = TRY(end_state());
  state.undated = united(undated_, start_->undated);
  return state;
}

Result<raw::CursorState> CursorTracker::end_state() {
  TRY(resolve_guesses());
  if (!greatest_) {
    return raw::CursorState{
        .value = start_->value, .ahead = TRY(still_ahead(floor_)), .is_restart = start_->is_restart};
  }
  if (held_ && TRY(held_->compare(*greatest_)) < 0) {
    return raw::CursorState{.value = held_->value(), .ahead = TRY(still_ahead(held_))};
  }
  return raw::CursorState{.value = greatest_->value(),
                          .seen = united(ties_, greatest_is_new_ ? std::vector<UInt128>() : start_->seen),
                          .ahead = TRY(still_ahead(greatest_))};
}

Result<raw::CursorState> CursorTracker::capped(const decode::FieldValue& position, std::int64_t count) {
  TRY(resolve_guesses());
  // Starting again from the greatest value is safe from shifting pages and from tokens that expire. But it
  // must get further, and with `add` it would pass over ties on the next page.
  const bool restarts = settings_->order == Order::kOldestFirst && greatest_is_new_ &&
                        settings_->lookback == Duration() && settings_->parameter &&
                        std::holds_alternative<std::monostate>(settings_->add);
  if (restarts) return finished();
  return raw::CursorState{start_->value,
                          position,
                          count,
                          greatest_ ? greatest_->value() : decode::FieldValue(),
                          united(taken_, start_->seen),
                          TRY(still_ahead(floor_)),
                          start_->is_restart,
                          united(undated_, start_->undated)};
}

}  // namespace tarn::crawl
