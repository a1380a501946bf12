#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "source/http/paging/envelope.h"
#include "source/http/settings.h"

namespace tarn::crawl {

// What a page says about the pages after it.
struct PageSigns {
  decode::PageSummary summary;
  bool skipped = false;
  decode::FieldValue last_key;  // keyset
  decode::FieldValue next;      // a cursor, or a whole URL
  decode::FieldValue has_more;
  decode::FieldValue total;
  decode::FieldValue total_pages;
  PagingHints hints;  // what it says in places that `paginate` does not name
};

// Follows one listing from page to page. It ends only on evidence that the listing has, and whatever looks
// like a listing that stopped short, or goes round in circles, is an error.
class Pager {
 public:
  // `position` and `count` say where a listing goes on; for a new one they are empty.
  explicit Pager(const Paging& paging, const decode::FieldValue& position = {}, std::int64_t count = 0);

  bool done() const { return done_; }
  // Of the next page. It has no value where the first request sends none.
  const decode::FieldValue& position() const { return position_; }
  // Of records so far.
  std::int64_t count() const { return count_; }
  // The likely position `ahead` pages after the next, where that can be foreseen.
  std::optional<decode::FieldValue> predict(std::int64_t ahead) const;

  Status advance(const PageSigns& page);

 private:
  Result<decode::FieldValue> next_position(const PageSigns& page) const;
  Result<bool> is_last(const PageSigns& page, std::optional<bool> has_more) const;
  Status note_total(const PageSigns& page);
  Status note_total_pages(const PageSigns& page);
  Status check_not_endless() const;
  Status check_nothing_follows(const PageSigns& page) const;

  const Paging& paging_;
  decode::FieldValue position_;
  std::int64_t count_;
  std::int64_t pages_ = 0;
  std::int64_t page_size_ = 0;
  int empty_pages_ = 0;
  std::optional<std::int64_t> total_;
  std::int64_t first_total_ = 0;
  std::optional<std::int64_t> pages_left_;  // by paginate.total_pages
  std::int64_t total_pages_ = 0;
  std::optional<Hint> least_total_;  // of the hints; a listing may grow, or count only what is left
  std::int64_t least_total_count_ = 0;
  bool promised_ = false;  // the last page said that there is another
  bool done_ = false;
  std::set<UInt128> visited_;  // positions; or, where those are only counted, the pages' records
};

}  // namespace tarn::crawl
