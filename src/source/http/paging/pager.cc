#include "source/http/paging/pager.h"

#include "base/hash.h"
#include "base/text.h"
#include "decode/shape.h"
#include "source/http/cursor/ordinal.h"

namespace tarn::crawl {
namespace {

using decode::FieldValue;
using Type = Paging::Type;

// A server may send empty pages while it searches, but not for ever.
constexpr int kMaxEmptyPages = 1000;
// A server that ignores a page's number, or makes pages up, never ends a listing. One that names each next
// page is more likely to mean it.
constexpr std::int64_t kMaxNumberedPages = 10'000;
constexpr std::int64_t kMaxPages = 100'000;

FieldValue number(std::int64_t value) { return {FieldValue::Kind::kNumber, std::to_string(value)}; }

Result<std::optional<bool>> read_flag(const FieldValue& flag) {
  if (!flag.has_value()) return std::nullopt;
  if (flag.text == "0" || flag.text == "1") return flag.text == "1";
  if (const auto value = decode::parse_boolean(flag.text)) return value;
  return fail("paginate.has_more leads to {}, which is neither true nor false", excerpt(flag.json()));
}

// Servers say "no next page" with null, an empty string or false; in a header, with the word null.
bool names_a_page(const FieldValue& next) {
  return next.has_value() && !next.text.empty() && next.text != "null" &&
         next.kind != FieldValue::Kind::kBoolean;
}

}  // namespace

Pager::Pager(const Paging& paging, const FieldValue& position, std::int64_t count)
    : paging_(paging), position_(position.has_value() ? position : paging.start), count_(count) {
  if (!position_.has_value() && paging.counts_records()) {
    position_ = number(paging.type == Type::kPage ? 1 : 0);
  }
  if (!paging.counts_records()) visited_.insert(fingerprint(position_.text));
}

std::optional<FieldValue> Pager::predict(std::int64_t ahead) const {
  if (!paging_.counts_records() || page_size_ == 0 || (total_ && count_ + ahead * page_size_ >= *total_) ||
      (pages_left_ && ahead >= *pages_left_)) {
    return std::nullopt;
  }
  return number(*parse_integer(position_.text) + ahead * (paging_.type == Type::kPage ? 1 : page_size_));
}

Status Pager::advance(const PageSigns& page) {
  const std::int64_t records = page.summary.records;
  if (page.skipped && promised_) {
    return fail("a page that the one before it promised was skipped, so the listing is not whole");
  }
  const bool scrolls = paging_.type == Type::kScroll;
  if ((paging_.counts_records() || scrolls) && records > 0 &&
      !visited_.insert(page.summary.fingerprint).second) {
    return fail(
        "it has the same records as an earlier page. Either the server ignores `{}`, or it repeats its last "
        "page: correct paginate.param, or set paginate.has_more or paginate.total",
        paging_.parameter.name);
  }
  count_ += records;
  page_size_ = std::max(page_size_, records);
  empty_pages_ = records == 0 ? empty_pages_ + 1 : 0;
  TRY(note_total(page));
  TRY(note_total_pages(page));
  ++pages_;
  if (records > 0 && page.hints.total && (!least_total_ || page.hints.total_count < least_total_count_)) {
    least_total_ = page.hints.total;
    least_total_count_ = page.hints.total_count;
  }

  const std::optional<bool> has_more = TRY(read_flag(page.has_more));
  done_ = TRY(is_last(page, has_more));
  if (done_) {
    if (pages_left_ > 0 && records > 0 && !page.skipped) {
      return fail("the listing ends with {} still to come by paginate.total_pages; check `paginate`",
                  count_of(*pages_left_, "page"));
    }
    if (!has_more.has_value() && !page.skipped) TRY(check_nothing_follows(page));
    if (!total_ || count_ >= *total_) return {};
    return fail(
        "the listing ends after {}, short of its total of {}; check `paginate` (the first request may need a "
        "`start`), and if the data changed meanwhile run with --recrawl",
        count_of(count_, "record"), with_commas(*total_));
  }
  if (empty_pages_ >= kMaxEmptyPages) {
    return fail("{} pages in a row are empty, and each promises another", kMaxEmptyPages);
  }
  TRY(check_not_endless());

  promised_ = has_more == true || pages_left_ > 0 || !paging_.ends_at_empty_page();
  const FieldValue next = TRY(next_position(page));
  if (!scrolls &&
      (paging_.counts_records() ? next == position_ : !visited_.insert(fingerprint(next.text)).second)) {
    return fail("paging is in a cycle: it leads to {} again; {}", excerpt(next.json()),
                paging_.type == Type::kKeyset
                    ? "if the server includes the key that it is sent, set paginate.add"
                    : "if the server marks its last page, set paginate.has_more; if its token never changes, "
                      "use `type: scroll`");
  }
  position_ = next;
  return {};
}

Status Pager::check_not_endless() const {
  const std::int64_t usual = paging_.counts_records() ? kMaxNumberedPages : kMaxPages;
  const std::int64_t limit = paging_.max_pages > 0 ? paging_.max_pages : usual;
  const bool is_within_total =
      paging_.max_pages == 0 && (count_ < std::max(first_total_, least_total_count_) || pages_left_ > 0);
  if (pages_ < limit || is_within_total) return {};
  return fail(
      "the listing has not ended after {}, the limit of paginate.max_pages. If it has no end, correct "
      "`paginate`; if it is that long, raise the limit and run again to go on from here",
      count_of(limit, "page"));
}

// For the page that the paging takes as the last.
Status Pager::check_nothing_follows(const PageSigns& page) const {
  const PagingHints& hints = page.hints;
  const std::int64_t records = page.summary.records;
  const bool is_only_page = pages_ == 1 && count_ == records;
  // A listing that is told to start in the middle is meant to lack some.
  const bool starts_at_top = !paging_.start.has_value() || paging_.start.text == "0" ||
                             (paging_.type == Type::kPage && paging_.start.text == "1");
  const bool is_short =
      paging_.trusts_totals && !paging_.total && starts_at_top && least_total_ && count_ < least_total_count_;

  if (paging_.type == Type::kNone) {
    if (paging_.is_stated) return {};
    for (const auto& hint : {hints.next, hints.more, hints.pages, is_short ? least_total_ : std::nullopt}) {
      if (!hint) continue;
      return fail(
          "{}, so this is only a part; fetch the rest with `paginate: {{{}}}`, or set `paginate: {{type: "
          "none}}` if one page is meant",
          hint->said, hint->paging);
    }
    return {};
  }

  // Some servers name a next page for ever, so that counts only where the paging has shown no end itself.
  const bool is_cut =
      paging_.ends_at_empty_page() && records > 0 && records < paging_.short_page && count_ != total_;
  const bool never_led_on =
      !paging_.ends_at_empty_page() && is_only_page && page.next.kind == FieldValue::Kind::kMissing;
  const std::optional<Hint> none;
  for (const auto& hint : {is_cut || never_led_on ? hints.next : none, hints.more,
                           is_only_page && starts_at_top && (is_cut || never_led_on) ? hints.pages : none}) {
    if (!hint) continue;
    std::string reason = "it is empty";
    if (pages_left_ == 0) {
      reason = "paginate.total_pages is reached";
    } else if (records > 0 && paging_.ends_at_empty_page()) {
      reason = is_cut ? "it is shorter than paginate.stop_below" : "paginate.total is reached";
    } else if (!paging_.ends_at_empty_page()) {
      reason = !paging_.next
                   ? "it has no Link header with a next page"
                   : fmt::format("it has nothing at paginate.{}, `{}`",
                                 paging_.next->is_in_body() ? "path" : "header", paging_.next->text());
    }
    return fail("paging ends here, as {}, but {}; correct `paginate`, perhaps to `{{{}}}`", reason,
                hint->said, hint->paging);
  }
  if (!is_short) return {};
  return fail(
      "the listing ends after {}, but {}; check `paginate`, or set `paginate.total: false` if that is not "
      "the "
      "number of records to expect",
      count_of(count_, "record"), least_total_->said);
}

// The total of the latest page with records counts: it may change in mid-crawl, and past the end it is often
// 0.
Status Pager::note_total(const PageSigns& page) {
  if (!paging_.total || page.skipped ||
      (pages_ > 0 && (page.summary.records == 0 || !page.total.has_value()))) {
    return {};
  }
  const auto total = parse_scaled_integer(page.total.text);
  if (!total && (page.total.has_value() || page.summary.records > 0)) {
    return fail("it has no count at `{}`; correct paginate.total", paging_.total->text());
  }
  if (paging_.counts_records() && total_ && total < total_) {
    return fail(
        "the total fell from {} to {} during the crawl, so the listing shifted and may have a gap; run with "
        "--recrawl",
        *total_, total.value_or(0));
  }
  // With a keyset or a cursor some servers count only what is left, so there the first page's figure stands.
  if (pages_ == 0 || paging_.counts_records()) total_ = total;
  if (pages_ == 0) first_total_ = total.value_or(0);
  return {};
}

Status Pager::note_total_pages(const PageSigns& page) {
  if (!paging_.total_pages || page.skipped) return {};
  const auto total = parse_scaled_integer(page.total_pages.text);
  if (!total && pages_ == 0 && (page.total_pages.has_value() || page.summary.records > 0))
    return fail("it has no count at `{}`; correct paginate.total_pages", paging_.total_pages->text());
  if (total && paging_.counts_records() && *total < total_pages_) {
    return fail(
        "the count of pages fell from {} to {} during the crawl, so the listing shifted and may have a gap; "
        "run with --recrawl",
        total_pages_, *total);
  }
  if (total && (pages_ == 0 || paging_.counts_records())) total_pages_ = *total;
  // A page's own number also holds where the listing was started in its middle.
  std::int64_t taken = pages_ + 1;
  if (paging_.type == Type::kPage)
    taken = *parse_integer(position_.text) + (paging_.start.text == "0" ? 1 : 0);
  if (paging_.type == Type::kOffset && page_size_ > 0)
    taken = *parse_integer(position_.text) / page_size_ + 1;
  pages_left_ = std::max<std::int64_t>(total_pages_ - taken, 0);
  return {};
}

Result<bool> Pager::is_last(const PageSigns& page, std::optional<bool> has_more) const {
  if (paging_.type == Type::kNone && (has_more == true || pages_left_ > 0)) {
    return fail("it says that there is more; set paginate.type, so that the rest is fetched");
  }
  if (paging_.type == Type::kNone || page.skipped || has_more == false) return true;
  if (pages_left_ == 0 && has_more != true && !names_a_page(page.next)) return true;
  // Some servers give the token only once.
  if (paging_.type == Type::kScroll && (names_a_page(page.next) || position_.has_value()))
    return page.summary.records == 0 && has_more != true;
  if (!paging_.ends_at_empty_page()) {
    if (has_more == true && !names_a_page(page.next)) {
      return fail("it says that there is more, but names no next page; check `paginate`");
    }
    return !names_a_page(page.next);
  }
  if (has_more == true || pages_left_ > 0) return false;
  return page.summary.records < std::max<std::int64_t>(paging_.short_page, 1) ||
         (paging_.counts_records() && count_ == total_);
}

Result<FieldValue> Pager::next_position(const PageSigns& page) const {
  if (paging_.counts_records()) {
    return number(*parse_integer(position_.text) + (paging_.type == Type::kPage ? 1 : page.summary.records));
  }
  if (paging_.type != Type::kKeyset) return names_a_page(page.next) ? page.next : position_;
  if (page.summary.records == 0) return fail("it says that there is more, but has no record to go on from");
  if (!page.last_key.has_value()) {
    return fail("its last record has no `{}`; correct paginate.field", decode::to_text(paging_.field));
  }
  if (std::holds_alternative<std::monostate>(paging_.add)) return page.last_key;
  return TRY(TRY(Ordinal::parse(page.last_key)).plus(paging_.add)).value();
}

}  // namespace tarn::crawl
