#pragma once

#include <bitset>
#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include <optional>
#include "base/error.h"
#include "base/time.h"

namespace tarn {

// The interval that a run covers. Without a schedule there is no interval, and `end` equals `start`.
struct Slot {
  Timestamp start;
  Timestamp end;
};

// A five-field cron schedule, or `@every DURATION`, which counts from 1970. Its firing times cut time into
// slots with no gap and no overlap.
//
// Where clocks change, a time that is skipped fires when the clocks have moved, and a time that repeats
// fires once; but a schedule that names every hour keeps its pace through the repeated one.
class Schedule {
 public:
  // Errors are kUsage.
  static Result<Schedule> parse(std::string_view cron);
  Status set_time_zone(std::string_view name);

  const std::string& text() const { return text_; }
  // Of `@every`; none for cron.
  std::optional<Duration> period() const { return period_; }
  std::string time_zone() const { return zone_ ? std::string(zone_->name()) : "UTC"; }

  Timestamp first_after(Timestamp time) const;
  Timestamp last_at_or_before(Timestamp time) const;

  // At or before `time`, oldest first.
  std::vector<Timestamp> last_firings(Timestamp time, std::int64_t count) const;
  // The first of those that start in [from, to).
  std::vector<Slot> slots_between(Timestamp from, Timestamp to, std::int64_t limit) const;

  Slot slot_containing(Timestamp time) const { return {last_at_or_before(time), first_after(time)}; }
  Slot latest_finished(Timestamp now) const { return slot_containing(last_at_or_before(now) - Duration(1)); }

 private:
  using Field = std::bitset<64>;

  bool fires_on(std::chrono::local_days day) const;
  std::vector<Timestamp> firings(std::chrono::local_days day) const;

  std::string text_;
  std::optional<Duration> period_;
  Field minutes_, hours_, days_, months_, weekdays_;
  bool either_day_field_ = false;  // cron's rule: if both day fields are restricted, one match is enough
  const std::chrono::time_zone* zone_ = nullptr;  // null for UTC, which spares reading the zone database
};

}  // namespace tarn
