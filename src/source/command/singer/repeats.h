#pragma once

#include <optional>
#include <string>
#include <vector>
#include "base/hash.h"
#include "decode/page.h"

namespace tarn::command {

// Keeps a table with no key from getting a record twice. A tap sends again those that came after its last
// state, and those that tie with its bookmark; so a crawl remembers both kinds for the next one.
class RepeatedRecords {
 public:
  // `expected` are the fingerprints that the crawl before has left, in order.
  explicit RepeatedRecords(std::vector<UInt128> expected)
      : expected_(std::move(expected)), is_met_(expected_.size()) {}

  // Whether the record is new. `bookmark` is its value of the replication key, if there is one.
  bool admit(std::string_view record, const decode::FieldValue& bookmark);

  void note_state() { since_state_.clear(); }

  // For the next crawl.
  std::vector<UInt128> expected_next() const;

 private:
  struct Bookmark {
    Int128 magnitude = 0;  // of a number or a time
    std::string text;      // of anything else
    auto operator<=>(const Bookmark&) const = default;
  };

  static Bookmark bookmark_of(const decode::FieldValue& value);

  std::vector<UInt128> expected_;
  std::vector<bool> is_met_;  // records may be equal, and each stands for one
  std::vector<UInt128> since_state_;
  std::optional<Bookmark> greatest_;
  std::vector<UInt128> ties_;     // with the greatest
  std::vector<UInt128> undated_;  // whose bookmark is null
  bool has_records_ = false;
};

}  // namespace tarn::command
