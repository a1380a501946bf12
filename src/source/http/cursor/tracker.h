#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "raw/manifest.h"
#include "source/http/cursor/ordinal.h"

namespace tarn::crawl {

// One listing's part in an incremental chain: which of its records are new, and where the next crawl starts.
//
// The cursor moves only when the listing has ended, since until then a smaller value may still come. A
// listing that the page cap cuts short is left to the next crawl, with the cursor where it was; unless it is
// known to come oldest first, in which case all below its last value is fetched.
//
// A time never moves the cursor past the listing's first request, since records up to that time are still to
// come. Its record is taken all the same, and is remembered until the cursor has passed it.
class CursorTracker {
 public:
  // For a recrawl, `end` is where the crawl that it repeats ended, and `cut_at` may end it sooner. With
  // `merges`, a record that comes again does no harm, and may be a late change. The arguments must outlive
  // the tracker.
  static Result<CursorTracker> open(const Incremental& settings, const raw::CursorState& start,
                                    const raw::CursorState* end, const decode::FieldValue& cut_at,
                                    bool merges);

  // For the request.
  CursorValue first_wanted() const;

  // When the first page came, or the job was submitted. It is set before any record is admitted, and the
  // earliest counts.
  void set_present(Timestamp present) { present_ = std::min(present_, present); }

  // Of a job: incremental.order holds within each.
  void begin_file() {
    previous_.reset();
    past_range_ = false;
  }

  // For a page whose records all lack the field. It is more likely misspelled than always left out.
  Status check_may_lack_field() const;
  // Whether the record is this crawl's to load. `key` stands for the record's table.key.
  Result<bool> admit(const decode::FieldValue& field_value, UInt128 key);
  // Keeps the cursor from going past this value, as records beyond it may have been missed.
  Status hold_at(const decode::FieldValue& field_value);
  // Whether the order of the listing shows that no later page has anything to load.
  bool is_past_range() const { return past_range_; }

  // The listing has ended; or the page cap has stopped it at `position`, after `count` records.
  Result<raw::CursorState> finished();
  Result<raw::CursorState> capped(const decode::FieldValue& position, std::int64_t count);

 private:
  struct Early {
    Ordinal value;
    bool is_new;
  };

  CursorTracker(const Incremental& settings, const raw::CursorState& start, const raw::CursorState* end,
                bool merges)
      : settings_(&settings), start_(&start), end_(end), merges_(merges) {}

  Result<std::optional<Ordinal>> parse(const decode::FieldValue& value) const;
  Result<bool> admit_undated(UInt128 key);
  Status check_order(const Ordinal& value);
  Result<bool> is_within_recrawl(const Ordinal& value, UInt128 identity);
  Status move_to(const Ordinal& value, UInt128 identity, bool is_new);
  Status resolve_guesses();
  Result<raw::CursorState> end_state();
  Result<std::vector<raw::EarlyRecord>> still_ahead(const std::optional<Ordinal>& cursor) const;

  const Incremental* settings_;
  const raw::CursorState* start_;
  const raw::CursorState* end_;
  bool merges_;
  decode::FieldValue first_wanted_;
  std::optional<Ordinal> floor_, ceiling_, cut_, greatest_, previous_, held_;
  Timestamp present_ = Timestamp::max();
  std::set<UInt128> ahead_at_start_, ahead_at_end_;
  std::map<UInt128, Early> ahead_;
  // Numbers with no unit that lie in the future if the field counts time, which only the others can show.
  std::map<UInt128, Early> guessed_;
  bool guesses_ = false;
  bool greatest_is_new_ = false;
  bool past_range_ = false;
  std::vector<UInt128> ties_;  // the records whose value is the greatest
  std::vector<UInt128> undated_;
  std::vector<UInt128> taken_;  // all, but only if there is a page cap
};

}  // namespace tarn::crawl
