#include "base/cron.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <stdexcept>

#include "base/numbers.h"
#include "base/text.h"

namespace tarn {
namespace {

namespace chrono = std::chrono;

struct FieldSyntax {
  std::string_view name;
  int first;
  int last;
  std::string_view words;  // the names of the values from `first` on
};

constexpr std::array<FieldSyntax, 5> kFields{{
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day of month", 1, 31, ""},
    {"month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"},
    {"day of week", 0, 7, "sun mon tue wed thu fri sat"},
}};

constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kShorthands{{
    {"@hourly", "0 * * * *"},
    {"@daily", "0 0 * * *"},
    {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},
    {"@monthly", "0 0 1 * *"},
    {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
}};

Result<int> parse_value(std::string_view text, const FieldSyntax& field) {
  const auto words = split(field.words, ' ');
  const auto word = std::ranges::find(words, text);
  if (!text.empty() && word != words.end()) return field.first + static_cast<int>(word - words.begin());
  const auto number = parse_integer(text);
  if (!number || *number < field.first || *number > field.last) {
    return fail(ErrorKind::kUsage, "the {} must be from {} to {}, not `{}`", field.name, field.first,
                field.last, excerpt(text));
  }
  return static_cast<int>(*number);
}

Result<std::bitset<64>> parse_field(std::string_view text, const FieldSyntax& field) {
  std::bitset<64> values;
  for (const std::string_view item : split(text, ',')) {
    const auto parts = split(item, '/');
    const auto ends = split(parts[0], '-');
    const auto step = parts.size() > 1 ? parse_integer(parts[1]) : 1;
    if (parts.size() > 2 || ends.size() > 2 || !step || *step < 1 || *step > field.last + 1) {
      return fail(ErrorKind::kUsage, "`{}` is not a {} such as *, 5, 1-5 or */2", excerpt(item), field.name);
    }
    int first = field.first;
    int last = field.last;
    if (parts[0] != "*") {
      first = TRY(parse_value(ends[0], field));
      if (ends.size() == 2 || parts.size() == 1) last = TRY(parse_value(ends.back(), field));
      if (ends.size() == 2 && ends[1] == "sun" && first > 0) last = 7;
    }
    if (first > last) return fail(ErrorKind::kUsage, "the {} range `{}` runs backwards", field.name, item);
    for (std::int64_t value = first; value <= last; value += *step) values.set(value);
  }
  return values;
}

// A local day begins less than this far from the UTC day of the same date.
constexpr chrono::days kZoneSlack(1);

chrono::local_days utc_date(Timestamp time) {
  return chrono::local_days(chrono::floor<chrono::days>(time).time_since_epoch());
}

constexpr std::string_view kEvery = "@every";

Result<Duration> parse_period(std::string_view text) {
  if (!text.starts_with(' '))
    return fail(ErrorKind::kUsage, "write a space and a duration after @every, like \"@every 10s\"");
  const Duration period = TRY(parse_duration(trim(text)));
  if (period < chrono::seconds(1) || period % chrono::seconds(1) != Duration()) {
    return fail(ErrorKind::kUsage, "@every takes a whole number of seconds, and at least 1s, not `{}`",
                excerpt(trim(text)));
  }
  return period;
}

}  // namespace

Result<Schedule> Schedule::parse(std::string_view cron) {
  std::string expanded = replace_all(ascii_lower(trim(cron)), "\t", " ");
  Schedule schedule;
  schedule.text_ = cron;
  if (expanded.starts_with(kEvery)) {
    schedule.period_ = TRY(parse_period(std::string_view(expanded).substr(kEvery.size())));
    return schedule;
  }
  for (const auto& [shorthand, meaning] : kShorthands) {
    if (expanded == shorthand) expanded = meaning;
  }
  auto fields = split(expanded, ' ');
  std::erase(fields, "");
  if (fields.size() != kFields.size()) {
    return fail(ErrorKind::kUsage,
                "`{}` is not a cron schedule; it needs five fields (minute, hour, day, month, weekday), like "
                "\"*/15 * * * *\"",
                excerpt(cron));
  }

  schedule.minutes_ = TRY(parse_field(fields[0], kFields[0]));
  schedule.hours_ = TRY(parse_field(fields[1], kFields[1]));
  schedule.days_ = TRY(parse_field(fields[2], kFields[2]));
  schedule.months_ = TRY(parse_field(fields[3], kFields[3]));
  schedule.weekdays_ = TRY(parse_field(fields[4], kFields[4]));
  if (schedule.weekdays_[7]) schedule.weekdays_.set(0);
  schedule.either_day_field_ = !fields[2].starts_with('*') && !fields[4].starts_with('*');

  // Every date falls on every weekday within 28 years. This check is what makes the searches below end.
  const chrono::local_days start{chrono::year(2000) / 1 / 1};
  if (std::ranges::none_of(std::views::iota(0, 28 * 366),
                           [&](int i) { return schedule.fires_on(start + chrono::days(i)); })) {
    return fail(ErrorKind::kUsage, "`{}` never fires: no month has that day", cron);
  }
  return schedule;
}

Status Schedule::set_time_zone(std::string_view name) {
  if (period_) return fail(ErrorKind::kUsage, "@every is the same in all time zones; remove this key");
  try {
    zone_ = name == "UTC" ? nullptr : chrono::locate_zone(name);
  } catch (const std::runtime_error&) {
    return fail(ErrorKind::kUsage, "`{}` is not a time zone; use a name like Europe/Berlin or UTC",
                excerpt(name));
  }
  return {};
}

bool Schedule::fires_on(chrono::local_days day) const {
  const chrono::year_month_day date(day);
  const bool by_date = days_[static_cast<unsigned>(date.day())];
  const bool by_weekday = weekdays_[chrono::weekday(day).c_encoding()];
  return months_[static_cast<unsigned>(date.month())] &&
         (either_day_field_ ? by_date || by_weekday : by_date && by_weekday);
}

std::vector<Timestamp> Schedule::firings(chrono::local_days day) const {
  std::vector<Timestamp> times;
  if (!fires_on(day)) return times;
  // Most days are far from a change of the clocks, and need the zone looked up only once.
  const chrono::sys_days near(day.time_since_epoch());
  const chrono::sys_info rule = zone_ ? zone_->get_info(near) : chrono::sys_info();
  const bool is_steady = !zone_ || (rule.begin < near - 2 * kZoneSlack && rule.end > near + 3 * kZoneSlack);
  for (int hour = 0; hour < 24; ++hour) {
    for (int minute = 0; hours_[hour] && minute < 60; ++minute) {
      if (!minutes_[minute]) continue;
      const auto wall = day + chrono::hours(hour) + chrono::minutes(minute);
      times.emplace_back(is_steady ? chrono::sys_seconds(wall.time_since_epoch()) - rule.offset
                                   : zone_->to_sys(wall, chrono::choose::earliest));
      if (!is_steady && hours_.count() == 24) times.emplace_back(zone_->to_sys(wall, chrono::choose::latest));
    }
  }
  std::ranges::sort(times);
  return times;
}

std::vector<Timestamp> Schedule::last_firings(Timestamp time, std::int64_t count) const {
  std::vector<Timestamp> found;
  if (period_) {
    for (std::int64_t back = count - 1; back >= 0; --back)
      found.push_back(last_at_or_before(time) - back * *period_);
    return found;
  }
  for (auto day = utc_date(time) + kZoneSlack; std::ssize(found) < count; --day) {
    for (const Timestamp firing : std::views::reverse(firings(day))) {
      if (std::ssize(found) < count && (found.empty() ? firing <= time : firing < found.back())) {
        found.push_back(firing);
      }
    }
  }
  std::ranges::reverse(found);
  return found;
}

std::vector<Slot> Schedule::slots_between(Timestamp from, Timestamp to, std::int64_t limit) const {
  std::vector<Slot> slots;
  if (from >= to) return slots;
  Timestamp start = first_after(from - Duration(1));
  if (period_) {
    for (; start < to && std::ssize(slots) < limit; start += *period_)
      slots.push_back({start, start + *period_});
    return slots;
  }
  for (auto day = utc_date(start) - kZoneSlack; start < to && std::ssize(slots) < limit; ++day) {
    for (const Timestamp firing : firings(day)) {
      if (firing > start && start < to && std::ssize(slots) < limit) {
        slots.push_back({std::exchange(start, firing), firing});
      }
    }
  }
  return slots;
}

Timestamp Schedule::first_after(Timestamp time) const {
  if (period_) return last_at_or_before(time) + *period_;
  for (auto day = utc_date(time) - kZoneSlack;; ++day) {
    const auto times = firings(day);
    if (const auto next = std::ranges::upper_bound(times, time); next != times.end()) return *next;
  }
}

Timestamp Schedule::last_at_or_before(Timestamp time) const {
  if (period_)
    return from_micros(floor_div<std::int64_t>(to_micros(time), period_->count()) * period_->count());
  for (auto day = utc_date(time) + kZoneSlack;; --day) {
    const auto times = firings(day);
    if (const auto next = std::ranges::upper_bound(times, time); next != times.begin()) {
      return *std::prev(next);
    }
  }
}

}  // namespace tarn
