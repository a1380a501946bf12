#include "source/http/paging/pager.h"

#include <gtest/gtest.h>

namespace tarn::crawl {
namespace {

// How many pages of one record an endless listing is followed for.
std::int64_t pages_until_refused(const Paging& paging, std::int64_t total) {
  Pager pager(paging);
  for (std::int64_t page = 1;; ++page) {
    PageSigns signs{.summary = {.records = 1, .fingerprint = static_cast<UInt128>(page)}};
    signs.next = {decode::FieldValue::Kind::kString, std::to_string(page)};
    signs.total = {decode::FieldValue::Kind::kNumber, std::to_string(total + page)};
    const Status advanced = pager.advance(signs);
    if (advanced) continue;
    EXPECT_TRUE(advanced.error().message.contains("paginate.max_pages")) << advanced.error().message;
    return page;
  }
}

TEST(Pager, EndlessListingIsRefused) {
  EXPECT_EQ(pages_until_refused({.type = Paging::Type::kPage}, 0), 10'000);
  EXPECT_EQ(pages_until_refused({.type = Paging::Type::kOffset}, 0), 10'000);
  EXPECT_EQ(pages_until_refused({.type = Paging::Type::kCursor}, 0), 100'000);
}

TEST(Pager, ListingMayReachTheTotalThatItFirstGave) {
  EXPECT_EQ(pages_until_refused({.type = Paging::Type::kPage, .total = Place{{"total"}}}, 12'000), 12'001);
}

}  // namespace
}  // namespace tarn::crawl
