#include "source/command/singer/repeats.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include "base/numbers.h"
#include "base/time.h"

namespace tarn::command {

RepeatedRecords::Bookmark RepeatedRecords::bookmark_of(const decode::FieldValue& value) {
  constexpr int kScale = 9;
  if (const auto number = parse_decimal(value.text, kMaxDecimalPrecision, kScale)) return {*number};
  if (const auto time = parse_date_time(value.text)) return {time->micros};
  return {0, value.text};
}

bool RepeatedRecords::admit(std::string_view record, const decode::FieldValue& bookmark) {
  const UInt128 identity = fingerprint(record);
  has_records_ = true;
  since_state_.push_back(identity);
  if (bookmark.kind == decode::FieldValue::Kind::kNull) undated_.push_back(identity);
  if (bookmark.has_value()) {
    const Bookmark value = bookmark_of(bookmark);
    if (value > greatest_) {
      greatest_ = value;
      ties_.clear();
    }
    if (value == greatest_) ties_.push_back(identity);
  }

  const auto equal = std::ranges::equal_range(expected_, identity);
  const auto flags = std::ranges::subrange(is_met_.begin() + (equal.begin() - expected_.begin()),
                                           is_met_.begin() + (equal.end() - expected_.begin()));
  const auto unmet = std::ranges::partition_point(flags, std::identity());
  if (unmet == flags.end()) return true;
  *unmet = true;
  return false;
}

std::vector<UInt128> RepeatedRecords::expected_next() const {
  if (!has_records_) return expected_;
  std::vector<UInt128> all;
  for (std::vector<UInt128> some : {since_state_, ties_, undated_}) {
    std::ranges::sort(some);
    const std::vector<UInt128> before = std::exchange(all, {});
    std::ranges::set_union(before, some, std::back_inserter(all));
  }
  return all;
}

}  // namespace tarn::command
