#include "datafile/position_set.h"

#include <algorithm>
#include <bit>

namespace tarn::iceberg {
namespace {

// Far more than any file has. It bounds the memory that a wrong count and a wrong position can take.
constexpr std::uint64_t kMaxFileRows = std::uint64_t{1} << 36;

bool follow_each_other(std::span<const std::int64_t> positions) {
  const auto first = static_cast<std::uint64_t>(positions[0]);
  std::uint64_t differences = 0;
  for (std::size_t i = 0; i < positions.size(); ++i) {
    differences |= static_cast<std::uint64_t>(positions[i]) ^ (first + i);
  }
  return differences == 0 && first < kMaxFileRows;
}

}  // namespace

PositionSet::PositionSet(std::int64_t rows)
    : rows_(std::min(static_cast<std::uint64_t>(rows), kMaxFileRows)) {}

void PositionSet::add(std::span<const std::int64_t> positions) {
  for (const std::uint64_t position : positions) {
    if (position >= rows_) continue;
    const std::uint64_t stretch = position / kWordBits / kBlockWords;
    if (stretch >= places_.size()) places_.resize(stretch + 1);
    if (places_[stretch] == 0) {
      blocks_.emplace_back();
      places_[stretch] = static_cast<std::uint32_t>(blocks_.size());
    }
    std::uint64_t& word = blocks_[places_[stretch] - 1][position / kWordBits % kBlockWords];
    const std::uint64_t bit = std::uint64_t{1} << position % kWordBits;
    size_ += (word & bit) == 0 ? 1 : 0;
    word |= bit;
  }
}

std::uint64_t PositionSet::word_at(std::uint64_t index) const {
  const std::uint64_t stretch = index / kBlockWords;
  if (stretch >= places_.size() || places_[stretch] == 0) return 0;
  return blocks_[places_[stretch] - 1][index % kBlockWords];
}

bool PositionSet::contains(std::int64_t position) const {
  const auto place = static_cast<std::uint64_t>(position);
  return (word_at(place / kWordBits) >> place % kWordBits & 1) != 0;
}

std::vector<std::int64_t> PositionSet::ascending() const {
  std::vector<std::int64_t> positions;
  positions.reserve(size_);
  for (std::uint64_t index = 0; index < places_.size() * kBlockWords; ++index) {
    for (std::uint64_t word = word_at(index); word != 0; word &= word - 1) {
      positions.push_back(static_cast<std::int64_t>(index * kWordBits) + std::countr_zero(word));
    }
  }
  return positions;
}

void PositionSet::mark_absent(std::span<const std::int64_t> positions, bool* absent) const {
  if (positions.empty() || !follow_each_other(positions)) {
    std::ranges::transform(positions, absent, [&](std::int64_t position) { return !contains(position); });
    return;
  }
  std::fill_n(absent, positions.size(), true);
  const auto first = static_cast<std::uint64_t>(positions[0]);
  for (std::uint64_t index = first / kWordBits; index * kWordBits < first + positions.size(); ++index) {
    for (std::uint64_t word = word_at(index); word != 0; word &= word - 1) {
      // One before the first wraps around, and so is out of range too.
      const std::uint64_t row = index * kWordBits + std::countr_zero(word) - first;
      if (row < positions.size()) absent[row] = false;
    }
  }
}

}  // namespace tarn::iceberg
