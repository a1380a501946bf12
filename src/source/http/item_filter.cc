#include "source/http/item_filter.h"

#include <algorithm>
#include <ranges>
#include <set>
#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "table/sql_references.h"

namespace tarn::crawl {
namespace {

using decode::FieldValue;

std::string literal_of(const FieldValue& value, bool as_text) {
  if (!value.has_value()) return "NULL";
  if (as_text || value.kind == FieldValue::Kind::kString) return query::quote_text(value.text);
  if (value.kind != FieldValue::Kind::kContainer) return value.text;
  return fmt::format(
      value.text.starts_with('[') ? fmt::runtime("from_json({}, '[\"VARCHAR\"]')") : fmt::runtime("{}::JSON"),
      query::quote_text(value.text));
}

}  // namespace

Result<ItemFilter> ItemFilter::open(const ForEach& for_each, Slot slot) {
  ItemFilter filter;
  filter.connection_ = TRY(query::Connection::open(query::Connection::Memory::kLittle));
  filter.condition_ = TRY(
      within("for_each.where",
             rewrite_references(
                 *filter.connection_, TRY(for_each.where->render({slot}, Quoting::kSql)), [&](Path path) {
                   if (path[0] == for_each.name) path.erase(path.begin());
                   if (!std::ranges::contains(filter.paths_, path)) filter.paths_.push_back(path);
                   return fmt::format("c{}", std::ranges::find(filter.paths_, path) - filter.paths_.begin());
                 })));
  return filter;
}

Result<std::vector<std::size_t>> ItemFilter::passing(std::span<const std::vector<FieldValue>> records) {
  is_seen_.resize(paths_.size());
  std::string columns = "place";
  std::vector<std::string> rows(records.size());
  for (std::size_t row = 0; row < rows.size(); ++row) rows[row] = std::to_string(row);
  for (std::size_t i = 0; i < paths_.size(); ++i) {
    const auto values = std::views::transform(records, [&](const auto& record) -> const FieldValue& {
      return record[record.size() - paths_.size() + i];
    });
    std::set<FieldValue::Kind> kinds(std::from_range, std::views::transform(values, &FieldValue::kind));
    kinds.erase(FieldValue::Kind::kMissing);
    is_seen_[i] = is_seen_[i] || !kinds.empty();
    kinds.erase(FieldValue::Kind::kNull);
    columns += fmt::format(", c{}", i);
    for (const auto& [row, value] : std::views::zip(rows, values))
      row += ", " + literal_of(value, kinds.size() > 1);
  }
  const auto found =
      connection_->fetch(fmt::format("SELECT place FROM (VALUES ({})) items({}) WHERE {} ORDER BY place",
                                     join(rows, "), ("), columns, condition_));
  // The rest of DuckDB's message quotes the values.
  if (!found) return fail("for_each.where: {}", split(found.error().message, '\n')[0]);
  return std::vector(std::from_range, std::views::transform(*found, [](const query::TextRow& row) {
                       return static_cast<std::size_t>(*parse_integer(*row[0]));
                     }));
}

void ItemFilter::warn_of_unknown_keys() const {
  for (const auto& [path, is_seen] : std::views::zip(paths_, is_seen_)) {
    if (!is_seen) log::warn("for_each.where names `{}`, which no item has", excerpt(decode::to_text(path)));
  }
}

}  // namespace tarn::crawl
