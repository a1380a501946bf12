#include "source/http/items.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "source/http/auth/credentials.h"

namespace tarn::crawl {
namespace {

constexpr std::size_t kRecordsPerQuery = 2000;

std::string digest_key(const std::string& identity) { return "sha256:" + to_hex(sha256(identity)); }

}  // namespace

SecretSet ForEachItem::secrets() const {
  SecretSet all;
  for (const auto& [name, level] : secrecy) {
    if (values.at(name).has_value()) all.add(values.at(name).text, item_secret_label(name), level);
  }
  return all;
}

std::string ForEachItem::cursor_key() const { return secrecy.empty() ? identity : digest_key(identity); }

void ForEachItem::claim_cursor(raw::Cursors& cursors) const {
  if (cursors.empty() || cursors.contains(cursor_key())) return;
  if (auto cursor = cursors.extract(secrecy.empty() ? digest_key(identity) : identity)) {
    cursor.key() = cursor_key();
    cursors.insert(std::move(cursor));
  }
}

ItemCollector::ItemCollector(const HttpSettings& source, const std::set<std::string>& column_names) {
  std::set<std::string> names = column_names;
  for (const Template* text : source.templates()) names.insert_range(text->variable_names());
  for (const std::string& name : names) {
    const Path path = decode::parse_path(name);
    if (path[0] != source.for_each->name) continue;
    names_.push_back(name);
    paths_.emplace_back(path.begin() + 1, path.end());
    identifies_.push_back(source.uses(name));
  }
  for (const auto& [name, sign] : credentials_in_item(source)) {
    // What a column takes is data, whatever it is called.
    if (std::ranges::any_of(column_names, [&](const std::string& taken) { return overlaps(taken, name); }))
      continue;
    secrecy_[name] = sign == CredentialSign::kMaybe ? Secrecy::kSetting : Secrecy::kCredential;
  }
}

Result<ItemCollector> ItemCollector::open(const HttpSettings& source,
                                          const std::set<std::string>& column_names, Slot slot) {
  ItemCollector collector(source, column_names);
  if (!source.for_each->where) return collector;
  collector.filter_ = TRY(ItemFilter::open(*source.for_each, slot));
  collector.paths_.append_range(collector.filter_->paths());
  return collector;
}

ForEachItem ItemCollector::make_item(std::span<const decode::FieldValue> values) const {
  ForEachItem item{.secrecy = secrecy_};
  std::vector<std::string> identity;
  std::vector<std::string> label;
  std::vector<std::string> members;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const bool is_secret = secrecy_.contains(names_[i]);
    item.values[names_[i]] = values[i];
    if (identifies_[i]) {
      identity.push_back(values[i].json());
      label.push_back(is_secret
                          ? fmt::format("{} of item {}", item_secret_label(names_[i]), items_.size() + 1)
                          : identity.back());
    }
    if (values[i].kind != decode::FieldValue::Kind::kMissing && !is_secret) {
      members.push_back(json_string("$" + names_[i]) + ":" + values[i].json());
    }
  }
  item.identity = join(identity, ",");
  item.label = join(label, ",");
  item.json = "{" + join(members, ",") + "}";
  return item;
}

Status ItemCollector::add_page(std::string_view body, const decode::Reading& reading, const Ranges& skipped) {
  TRY(decode::scan_page(body, reading, paths_,
                        [&](std::int64_t position, std::span<const decode::FieldValue> values) -> Status {
                          if (skipped.contains(position)) return {};
                          if (!filter_) add(values);
                          if (filter_) waiting_.emplace_back(std::from_range, values);
                          return {};
                        }));
  return waiting_.size() < kRecordsPerQuery ? Status() : flush();
}

void ItemCollector::add(std::span<const decode::FieldValue> values) {
  ForEachItem item = make_item(values.first(names_.size()));
  if (identities_.insert(item.identity).second) items_.push_back(std::move(item));
}

Status ItemCollector::flush() {
  for (const auto& records : std::views::chunk(std::exchange(waiting_, {}), kRecordsPerQuery)) {
    for (const std::size_t passed : TRY(filter_->passing({records.begin(), records.end()})))
      add(records[static_cast<std::ptrdiff_t>(passed)]);
  }
  return {};
}

Result<std::vector<ForEachItem>> ItemCollector::take() {
  TRY(flush());
  if (filter_) filter_->warn_of_unknown_keys();
  return std::move(items_);
}

std::optional<std::vector<bool>> ItemCollector::find_in(const raw::Manifest& manifest,
                                                        std::span<const ForEachItem> items) const {
  const auto value_in = [](const std::string& json, const std::string& name) {
    return decode::pick(json, std::array{Path{"$" + name}}).value_or(std::vector<decode::FieldValue>(1))[0];
  };
  std::set before(std::from_range, std::views::transform(manifest.pages, &raw::Page::item));
  for (const raw::Page& page : manifest.skipped_requests) before.insert(page.item);
  before.erase("");

  // Credentials are not stored, and the request may use more of an item than it did.
  std::vector<std::string> names;
  for (const auto& [name, identifies] : std::views::zip(names_, identifies_)) {
    const auto has_it = [&](const std::string& json) { return value_in(json, name).has_value(); };
    if (identifies && !secrecy_.contains(name) && std::ranges::all_of(before, has_it)) names.push_back(name);
  }
  using Identity = std::vector<std::string>;
  const auto identity_of = [&](const std::string& json) {
    return Identity(std::from_range, std::views::transform(
                                         names, [&](const auto& name) { return value_in(json, name).text; }));
  };
  const std::set had(std::from_range, std::views::transform(before, identity_of));
  const std::vector now(std::from_range, items | std::views::transform(&ForEachItem::json) |
                                             std::views::transform(identity_of));

  // An item that has left the list, while one with a value that only it had has come, has been edited.
  std::map<std::pair<std::size_t, std::string>, std::vector<const Identity*>> holders;
  for (const Identity& old : had) {
    for (std::size_t i = 0; i < old.size(); ++i) holders[{i, ascii_lower(old[i])}].push_back(&old);
  }
  const std::set listed(std::from_range, now);
  const std::vector found(std::from_range, std::views::transform(now, [&](const Identity& identity) {
                            bool was_there = had.contains(identity);
                            for (std::size_t i = 0; i < identity.size() && !was_there; ++i) {
                              const auto& others = holders[{i, ascii_lower(identity[i])}];
                              was_there = others.size() == 1 && !listed.contains(*others[0]);
                            }
                            return was_there;
                          }));
  return std::ranges::contains(found, true) ? std::optional(found) : std::nullopt;
}

}  // namespace tarn::crawl
