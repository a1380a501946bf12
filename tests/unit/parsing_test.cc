// Numbers, times, ranges and schedules, against references that share no code with them.

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <limits>
#include <set>

#include "base/cron.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "unit/support.h"

namespace tarn::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr int kRounds = 20'000;
constexpr std::string_view kDigits = "0123456789";

// A number's text, and its value as sign, digits and a power of ten.
struct Spelled {
  std::string text;
  bool negative;
  std::string digits;
  std::int64_t exponent;
};

Spelled random_number(Random& random, std::size_t longest) {
  const auto alphabet = random.pick<std::string_view>({kDigits, "0001", "09", "9"});
  const std::string whole = random.text(alphabet, 1 + random.below(longest));
  const std::string fraction = random.text(alphabet, random.one_in(3) ? 0 : random.below(longest));
  const std::int64_t exponent = random.one_in(4) ? random.between(-25, 25) : 0;
  const bool negative = random.one_in(2);
  std::string text = (negative ? "-" : "") + whole;
  if (!fraction.empty()) text += "." + fraction;
  if (exponent != 0) text += fmt::format("{}{:+}", random.pick({'e', 'E'}), exponent);
  return {text, negative, whole + fraction, exponent - std::ssize(fraction)};
}

// The unscaled value, by moving the point in the text.
std::optional<std::string> shifted(const Spelled& number, int precision, int scale) {
  std::string digits = number.digits;
  digits.erase(0, digits.find_first_not_of('0'));
  if (digits.empty()) return "0";
  std::int64_t shift = number.exponent + scale;
  for (; shift < 0 && digits.ends_with('0'); ++shift) digits.pop_back();
  if (shift < 0 || std::ssize(digits) + shift > precision) return std::nullopt;
  return (number.negative ? "-" : "") + digits + std::string(static_cast<std::size_t>(shift), '0');
}

template <typename T>
std::optional<std::string> digits_of(const std::optional<T>& value) {
  if (!value) return std::nullopt;
  return fmt::format("{}", *value);
}

TEST(Integers, AgreeWithStrtoll) {
  Random random(1);
  for (int round = 0; round < kRounds; ++round) {
    const std::string sign = random.pick({"", "-"});
    const std::string text = sign + random.text(kDigits, 1 + random.below(21));
    errno = 0;
    const std::int64_t value = std::strtoll(text.c_str(), nullptr, 10);
    const auto expected = errno == 0 ? std::optional(value) : std::nullopt;
    ASSERT_EQ(parse_integer(text), expected) << text;
  }
}

TEST(Integers, ReachBothEndsOf64BitsAndNoFurther) {
  EXPECT_EQ(parse_integer("9223372036854775807"), std::numeric_limits<std::int64_t>::max());
  EXPECT_EQ(parse_integer("-9223372036854775808"), std::numeric_limits<std::int64_t>::min());
  EXPECT_EQ(parse_scaled_integer("9.223372036854775807e18"), std::numeric_limits<std::int64_t>::max());
  for (const char* text : {"9223372036854775808", "-9223372036854775809", "9.223372036854775808e18", "1.5"}) {
    EXPECT_FALSE(parse_scaled_integer(text)) << text;
  }
  EXPECT_FALSE(parse_scaled_integer("9223372036854775807", 1));
  EXPECT_EQ(parse_scaled_integer("5e6"), 5'000'000);
  EXPECT_EQ(parse_scaled_integer("2.0"), 2);
}

// Digits are checked eight at a time, so each place has its own arithmetic.
TEST(Integers, RefuseEveryOtherByteInEveryPlace) {
  for (std::size_t place = 1; place < 17; ++place) {
    for (int byte = 0; byte < 256; ++byte) {
      std::string text(18, '7');
      text[place] = static_cast<char>(byte);
      ASSERT_EQ(parse_integer(text).has_value(), kDigits.contains(text[place])) << place << " " << byte;
    }
  }
}

TEST(Decimals, AreExactOrRefused) {
  Random random(2);
  int accepted = 0;
  for (int round = 0; round < kRounds; ++round) {
    const auto precision = static_cast<int>(random.between(1, kMaxDecimalPrecision));
    const auto scale = static_cast<int>(random.between(0, precision));
    const Spelled number = random_number(random, 1 + random.below(24));
    const auto expected = shifted(number, precision, scale);
    SCOPED_TRACE(fmt::format("{} as decimal({},{})", number.text, precision, scale));
    const auto value = parse_decimal(number.text, precision, scale);
    ASSERT_EQ(digits_of(value), expected);
    if (precision <= 18) {
      ASSERT_EQ(digits_of(parse_short_decimal(number.text, precision, scale)), expected);
    }
    if (!value) continue;
    ++accepted;
    ASSERT_EQ(digits_of(parse_decimal(format_decimal(*value, scale), precision, scale)), expected);
  }
  EXPECT_GT(accepted, kRounds / 5);
}

TEST(Decimals, ShortPathAgreesWithTheGeneralOneOnAnyText) {
  Random random(3);
  for (int round = 0; round < kRounds; ++round) {
    const std::string text = random.text("0001159..-+e ", random.below(8));
    ASSERT_EQ(digits_of(parse_short_decimal(text, 9, 3)), digits_of(parse_decimal(text, 9, 3))) << text;
  }
}

TEST(Decimals, KnownSpellings) {
  EXPECT_EQ(parse_short_decimal("1234567890123456.78", 18, 2), 123456789012345678);
  EXPECT_EQ(parse_short_decimal("42", 5, 0), 42);
  EXPECT_EQ(parse_short_decimal("0e99999999999999999999", 5, 0), 0);
  EXPECT_EQ(format_decimal(-5, 3), "-0.005");
  EXPECT_EQ(format_decimal(42, 0), "42");
  for (const char* text : {"", "-", ".", "e5", "1e", "1.2.3", "1,5", " 1", "NaN", "1e99999999999999999999"}) {
    EXPECT_FALSE(parse_decimal(text, 38, 2)) << text;
  }
}

TEST(Doubles, AgreeWithStrtodToTheBit) {
  Random random(4);
  for (int round = 0; round < kRounds; ++round) {
    const std::string text = random_number(random, 25).text;
    ASSERT_EQ(std::bit_cast<std::uint64_t>(parse_double(text).value()),
              std::bit_cast<std::uint64_t>(std::strtod(text.c_str(), nullptr)))
        << text;
    if (const float single = std::strtof(text.c_str(), nullptr); std::isnormal(single)) {
      ASSERT_EQ(parse_float(text), single) << text;
    }
  }
  EXPECT_FALSE(parse_double("1e309"));
  EXPECT_FALSE(parse_float("1e39"));
  EXPECT_TRUE(fits_double(Int128{1} << 53));
  EXPECT_FALSE(fits_double((Int128{1} << 53) + 1));
}

TEST(JsonNumbers, FollowTheGrammar) {
  Random random(5);
  const testing::Matcher<std::string> integer = testing::MatchesRegex("-?(0|[1-9][0-9]*)");
  const testing::Matcher<std::string> number =
      testing::MatchesRegex(R"(-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?)");
  for (int round = 0; round < kRounds; ++round) {
    const std::string text = random.text("001199.-+eE", random.below(7));
    ASSERT_EQ(json_number_syntax(text) != NumberSyntax::kInvalid, number.Matches(text)) << text;
    ASSERT_EQ(json_number_syntax(text) == NumberSyntax::kInteger, integer.Matches(text)) << text;
  }
}

TEST(Times, AgreeWithTimegm) {
  Random random(6);
  const auto between = [&](int least, int greatest) {
    return static_cast<int>(random.between(least, greatest));
  };
  const std::string format = "%d/%m/%Y %H:%M:%S.%f %z";
  for (int round = 0; round < kRounds; ++round) {
    const int year = between(2, 9998);
    const int month = between(1, 12);
    const int day = between(1, 31);
    std::tm fields{between(0, 59), between(0, 59), between(0, 23), day, month - 1, year - 1900};
    const int micros = between(0, 999'999);
    const int offset = between(-720, 840);
    const std::string clock =
        fmt::format("{:02}:{:02}:{:02}.{:06}", fields.tm_hour, fields.tm_min, fields.tm_sec, micros);
    const std::string zone = fmt::format("{}{:02}{}{:02}", offset < 0 ? '-' : '+', std::abs(offset) / 60,
                                         random.pick({"", ":"}), std::abs(offset) % 60);
    const std::string text =
        fmt::format("{:04}-{:02}-{:02}{}{}{}", year, month, day, random.pick({'T', ' '}), clock, zone);
    const std::int64_t expected = (timegm(&fields) - std::int64_t{60} * offset) * kMicrosPerSecond + micros;

    const auto parsed = parse_date_time(text);
    const auto by_format =
        parse_date_time(fmt::format("{}/{}/{:04} {} {}", day, month, year, clock, zone), format);
    const bool exists = fields.tm_mday == day;  // timegm moves February 30 into March
    ASSERT_EQ(parsed.has_value(), exists) << text;
    ASSERT_EQ(by_format.has_value(), exists) << text;
    if (!exists) continue;
    ASSERT_EQ(parsed->micros, expected) << text;
    ASSERT_EQ(by_format->micros, expected) << text;
    ASSERT_TRUE(parsed->has_offset && !parsed->below_micros) << text;
    ASSERT_EQ(to_micros(at(format_timestamp(from_micros(expected)))), expected) << text;
  }
}

TEST(Times, NoteWhatTheTextLacksOrLoses) {
  EXPECT_FALSE(parse_date_time("2026-03-28").value().has_time);
  EXPECT_FALSE(parse_date_time("2026-03-28T23:15").value().has_offset);
  EXPECT_TRUE(parse_date_time("2026-03-28T23:15:00.0000001Z").value().below_micros);
  EXPECT_FALSE(parse_date_time("2026-03-28T23:15:00.000001000Z").value().below_micros);
  EXPECT_EQ(format_timestamp(from_micros(-1)), "1969-12-31T23:59:59.999999Z");
  EXPECT_EQ(parse_time_of_day("01:00:00.5"), kMicrosPerHour + 500'000);
  for (const char* text : {"", "2026-3-28", "2026-00-01", "2026-03-28T", "2026-03-28T24:00:00Z",
                           "2016-12-31T23:59:60Z", "2026-03-28T23:15:00.Z", "2026-03-28T23:15:00+01:",
                           "2026-03-28T23:15:00Zx", "0000-01-01", "9999-12-31T23:59:59-01:00"}) {
    EXPECT_FALSE(parse_date_time(text)) << text;
  }
}

TEST(Times, EpochNumbersKeepEveryDigit) {
  EXPECT_EQ(parse_epoch("1774739700.123456", TimeUnit::kSeconds), 1774739700123456);
  EXPECT_EQ(parse_epoch("1774739700123", TimeUnit::kMillis), 1774739700123000);
  EXPECT_EQ(parse_epoch("1.7747397e15", TimeUnit::kMicros), 1774739700000000);
  EXPECT_EQ(parse_epoch("-1", TimeUnit::kNanos), -1);
  EXPECT_FALSE(parse_epoch("1774739700.1234567", TimeUnit::kSeconds));
  EXPECT_FALSE(parse_epoch("1774739700123", TimeUnit::kSeconds)) << "milliseconds, read as seconds";
}

TEST(Durations, AreTheSumOfTheirParts) {
  Random random(7);
  const std::map<std::string, Duration> units{{"w", 168h}, {"d", 24h}, {"h", 1h},
                                              {"m", 1min}, {"s", 1s},  {"ms", 1ms}};
  for (int round = 0; round < 2000; ++round) {
    std::string text = "0s";
    Duration sum{};
    for (const auto& [name, unit] : units) {
      const std::int64_t tenths = random.between(0, 999);
      if (random.one_in(2)) continue;
      text += fmt::format("{}.{}{}", tenths / 10, tenths % 10, name);
      sum += unit * tenths / 10;
    }
    ASSERT_EQ(must(parse_duration(text)).count(), sum.count()) << text;
    const Duration whole = std::chrono::floor<std::chrono::seconds>(sum);
    ASSERT_EQ(must(parse_duration(format_duration(whole))).count(), whole.count()) << text;
  }
}

TEST(Durations, NeedAUnitAndASaneSize) {
  for (const char* text : {"", "7", "s", "-1s", "1y", "1h30", "1..5s"}) {
    EXPECT_THAT(error_of(parse_duration(text), ErrorKind::kUsage), HasSubstr("is not a duration")) << text;
  }
  EXPECT_THAT(error_of(parse_duration("99999999999999w"), ErrorKind::kUsage), HasSubstr("1,000 years"));
}

TEST(RangeSets, BehaveLikeASetAndStayMinimal) {
  Random random(8);
  for (int round = 0; round < 200; ++round) {
    Ranges ranges;
    std::set<std::int64_t> model;
    for (int step = 0; step < 20; ++step) {
      const std::int64_t first = random.between(0, 60);
      const std::int64_t last = first + random.pick({0, 0, 1, 9});
      ranges.add({first, last});
      for (std::int64_t number = first; number <= last; ++number) model.insert(number);

      std::size_t runs = 0;
      for (std::int64_t number = -1; number <= 71; ++number) {
        ASSERT_EQ(ranges.contains(number), model.contains(number)) << number << " in " << ranges.text();
        if (model.contains(number) && !model.contains(number - 1)) ++runs;
      }
      ASSERT_EQ(ranges.ranges().size(), runs) << ranges.text();
      ASSERT_EQ(ranges.size(), std::ssize(model));
      ASSERT_TRUE(must(Ranges::parse(ranges.text())) == ranges) << ranges.text();
    }
  }
}

TEST(RangeSets, RefuseDamagedText) {
  EXPECT_EQ(must(Ranges::parse("7,1-3,4-5")).text(), "1-5,7");
  for (const char* text : {",", "1,", "-1", "1-", "5-1", "1-2-3", "x", "9223372036854775807"}) {
    EXPECT_THAT(error_of(Ranges::parse(text)), HasSubstr("not a list of ranges")) << text;
  }
}

Schedule schedule_in(std::string_view cron, std::string_view zone) {
  Schedule schedule = must(Schedule::parse(cron));
  must(schedule.set_time_zone(zone));
  return schedule;
}

std::vector<std::string> firings(const Schedule& schedule, std::string_view after, std::string_view before) {
  std::vector<std::string> times;
  for (Timestamp time = schedule.first_after(at(after)); time < at(before) && times.size() < 1000;
       time = schedule.first_after(time)) {
    times.push_back(format_timestamp(time));
  }
  return times;
}

TEST(Cron, ASkippedTimeFiresWhenTheClocksHaveMoved) {
  const Schedule schedule = schedule_in("0 2 * * *", "Europe/Berlin");
  EXPECT_THAT(firings(schedule, "2026-03-28", "2026-03-31"),
              ElementsAre("2026-03-28T01:00:00Z", "2026-03-29T01:00:00Z", "2026-03-30T00:00:00Z"));
  const Slot slot = schedule.latest_finished(at("2026-03-29T01:30Z"));
  EXPECT_EQ(format_timestamp(slot.start), "2026-03-28T01:00:00Z");
  EXPECT_EQ(format_timestamp(slot.end), "2026-03-29T01:00:00Z");
}

TEST(Cron, GoesOnThroughTheAutumnChange) {
  EXPECT_THAT(firings(schedule_in("10 7,19 * * *", "Europe/Berlin"), "2026-10-24", "2026-10-27"),
              ElementsAre("2026-10-24T05:10:00Z", "2026-10-24T17:10:00Z", "2026-10-25T06:10:00Z",
                          "2026-10-25T18:10:00Z", "2026-10-26T06:10:00Z", "2026-10-26T18:10:00Z"));
  EXPECT_THAT(firings(schedule_in("30 2 * * *", "Europe/Berlin"), "2026-10-25", "2026-10-26"),
              ElementsAre("2026-10-25T00:30:00Z"));
}

TEST(Cron, AScheduleForEveryHourKeepsItsPace) {
  const Schedule schedule = schedule_in("*/15 * * * *", "Europe/Berlin");
  EXPECT_EQ(firings(schedule, "2026-03-28T12:01Z", "2026-03-29T12:01Z").size(), 96U);
  EXPECT_EQ(firings(schedule, "2026-10-24T12:01Z", "2026-10-25T12:01Z").size(), 96U);
}

TEST(Cron, SlotsTileTimeWhereClocksChange) {
  // Among them are changes at midnight, of half an hour, and of a whole day.
  const std::vector<std::pair<std::string, std::string>> changes{
      {"Europe/Berlin", "2026-03-29"},       {"Europe/Berlin", "2026-10-25"},
      {"America/New_York", "2026-11-01"},    {"America/Sao_Paulo", "2017-10-15"},
      {"America/Sao_Paulo", "2018-02-18"},   {"America/Havana", "2025-11-02"},
      {"Australia/Lord_Howe", "2026-04-05"}, {"Australia/Lord_Howe", "2026-10-04"},
      {"Pacific/Apia", "2011-12-30"}};
  Random random(9);
  for (const auto& [zone, day] : changes) {
    for (const char* cron : {"0 0 * * *", "30 2 * * *", "45 * * * *", "*/20 0-3,23 * * *", "0 0 * * sun"}) {
      const Schedule schedule = schedule_in(cron, zone);
      for (Timestamp start = schedule.first_after(at(day) - 36h); start < at(day) + 36h;) {
        SCOPED_TRACE(fmt::format("{} in {} from {}", cron, zone, format_timestamp(start)));
        const Timestamp end = schedule.first_after(start);
        ASSERT_TRUE(end > start);
        for (const Timestamp inside :
             {start, start + Duration(random.between(0, (end - start).count() - 1)), end - 1us}) {
          const Slot slot = schedule.slot_containing(inside);
          ASSERT_TRUE(slot.start == start && slot.end == end) << format_timestamp(inside);
        }
        ASSERT_TRUE(schedule.latest_finished(end).start == start);
        start = end;
      }
    }
  }
}

TEST(Cron, AgreesWithAWalkThroughTheCalendar) {
  Random random(10);
  for (int round = 0; round < 200; ++round) {
    const std::int64_t step = random.between(1, 12);
    const std::int64_t day = random.one_in(2) ? 0 : random.between(1, 31);
    const std::int64_t weekday = random.one_in(2) ? 0 : random.between(1, 7);
    const auto field = [](std::int64_t value) { return value == 0 ? "*" : std::to_string(value); };
    const std::string cron = fmt::format("0 5-20/{} {} * {}", step, field(day), field(weekday));
    const auto fires = [&](std::time_t seconds) {
      std::tm time{};
      gmtime_r(&seconds, &time);
      const bool on_day =
          (day == 0 && weekday == 0) || time.tm_mday == day || (weekday != 0 && time.tm_wday == weekday % 7);
      return on_day && time.tm_hour >= 5 && time.tm_hour <= 20 && (time.tm_hour - 5) % step == 0;
    };
    const std::int64_t start = random.between(0, 600'000) * 3600;
    std::int64_t expected = start + 3600;
    while (!fires(expected)) expected += 3600;
    ASSERT_EQ(to_micros(must(Schedule::parse(cron)).first_after(from_micros(start * kMicrosPerSecond))),
              expected * kMicrosPerSecond)
        << cron;
  }
}

TEST(Cron, EveryCountsFrom1970) {
  const Schedule schedule = must(Schedule::parse("@every 7s"));
  EXPECT_TRUE(schedule.period() == std::chrono::seconds(7));
  EXPECT_FALSE(must(Schedule::parse("@daily")).period().has_value());
  EXPECT_THAT(firings(schedule, "1969-12-31T23:59:50Z", "1970-01-01T00:00:10Z"),
              ElementsAre("1969-12-31T23:59:53Z", "1970-01-01T00:00:00Z", "1970-01-01T00:00:07Z"));

  const Timestamp now = at("1970-01-01T00:01:03Z");
  EXPECT_EQ(format_timestamp(schedule.latest_finished(now).start), "1970-01-01T00:00:56Z");
  EXPECT_EQ(format_timestamp(schedule.last_firings(now, 3).front()), "1970-01-01T00:00:49Z");
  EXPECT_EQ(std::ssize(schedule.slots_between(at("1970-01-01T00:00:01Z"), now, 100)), 8);
  EXPECT_EQ(std::ssize(schedule.slots_between(at("1970-01-01T00:00:01Z"), now, 2)), 2);
}

TEST(Cron, EveryTakesWholeSecondsAndNoZone) {
  for (const char* text : {"@every", "@every5s", "@every 0s", "@every 500ms", "@every 1.5s", "@every day"}) {
    EXPECT_TRUE(failed_with(Schedule::parse(text), ErrorKind::kUsage)) << text;
  }
  EXPECT_TRUE(failed_with(must(Schedule::parse("@every 1m30s")).set_time_zone("UTC"), ErrorKind::kUsage));
}

TEST(Cron, RefusesWhatCannotFire) {
  EXPECT_THAT(firings(schedule_in("0 0 29 feb *", "UTC"), "2097-01-01", "2105-01-01"),
              ElementsAre("2104-02-29T00:00:00Z"));
  for (const char* cron : {"", "* * * *", "* * * * * *", "60 * * * *", "*/0 * * * *", "5-1 * * * *",
                           "1,,2 * * * *", "0 0 30 2 *", "@often"}) {
    EXPECT_TRUE(failed_with(Schedule::parse(cron), ErrorKind::kUsage)) << cron;
  }
  EXPECT_THAT(error_of(must(Schedule::parse("@daily")).set_time_zone("Berlin"), ErrorKind::kUsage),
              HasSubstr("not a time zone"));
}

}  // namespace
}  // namespace tarn::test
