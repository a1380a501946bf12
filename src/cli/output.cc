#include "cli/output.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace tarn::cli {
namespace {

Json* collected = nullptr;

std::string to_cell(const std::string& key, const Json& value) {
  if (value.is_null()) return "";
  if (value.is_string()) {
    const std::string text = value;
    if (key == "hash") return short_hash(text);
    return key == "time" && text.contains('.') ? text.substr(0, text.find('.')) + "Z" : text;
  }
  if (value.is_number_integer()) {
    return key == "bytes" ? format_bytes(value.get<std::int64_t>()) : with_commas(value.get<std::int64_t>());
  }
  if (!value.is_array()) return dump(value);
  std::vector<std::string> parts;
  for (const Json& part : value) parts.push_back(to_cell("", part));
  return join(parts, ", ");
}

}  // namespace

TextTable::TextTable(const std::vector<std::string>& header) : right_(header.size()) { add(header); }

void TextTable::add(const std::vector<std::string>& row) {
  std::ranges::transform(row, std::back_inserter(rows_.emplace_back()), printable);
}

void TextTable::print() const {
  // One long cell does not widen its whole column.
  constexpr std::size_t kWidest = 100;
  std::vector<std::size_t> widths(right_.size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(display_width(row[i]), kWidest));
    }
  }
  const auto print_row = [&](const std::vector<std::string>& row) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], display_width(row[i])), ' ');
      line.append(i == 0 ? "" : "  ").append(right_[i] ? padding + row[i] : row[i] + padding);
    }
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  };
  std::vector<std::string> rule(widths.size());
  std::ranges::transform(widths, rule.begin(), [](std::size_t width) { return std::string(width, '-'); });
  print_row(rows_[0]);
  print_row(rule);
  std::for_each(rows_.begin() + 1, rows_.end(), print_row);
}

std::string short_hash(std::string_view hash) { return std::string(hash.substr(0, 10)); }

void print_json(const Json& json) {
  if (collected) return collected->push_back(json);
  fmt::print("{}\n", dump(json, 2));
}

Json collect_json(const std::function<void()>& work) {
  Json all = Json::array();
  collected = &all;
  work();
  collected = nullptr;
  return all;
}

void print_listing(const Arguments& arguments, const Json& items, const std::vector<std::string>& shown,
                   std::string_view if_empty) {
  if (arguments.has("--json")) {
    print_json(items);
    return;
  }
  if (items.empty()) {
    log::info("{}", if_empty);
    return;
  }
  TextTable table(shown);
  for (const Json& item : items) {
    std::vector<std::string> row;
    for (const std::string& key : shown) {
      if (elements(item, key).is_number()) table.align_right(row.size());
      row.push_back(to_cell(key, elements(item, key)));
    }
    table.add(row);
  }
  table.print();
}

}  // namespace tarn::cli
