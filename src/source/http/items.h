#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/secret_set.h"
#include "raw/manifest.h"
#include "source/http/item_filter.h"
#include "source/http/settings.h"

namespace tarn::crawl {

struct ForEachItem {
  std::string identity;  // the values that its request uses; they may be secrets
  Item values;
  std::map<std::string, Secrecy> secrecy;  // of those that are sent as credentials
  std::string label;                       // for messages
  std::string json;  // the values that may be stored, as an object, each under "$" and its name

  SecretSet secrets() const;
  // Finds its cursor in later runs.
  std::string cursor_key() const;
  // An edit can make a value a secret, or make it one no more. Its cursor then goes to the key of today.
  void claim_cursor(raw::Cursors& cursors) const;
};

// Gathers the items of a for_each. Of those that would make the same request, only the first is kept.
class ItemCollector {
 public:
  // `column_names` are the names that columns use, as in "issue.number".
  static Result<ItemCollector> open(const HttpSettings& source, const std::set<std::string>& column_names,
                                    Slot slot);

  // Each record of the page that is not `skipped` is an item.
  Status add_page(std::string_view body, const decode::Reading& reading, const Ranges& skipped = {});
  // Those that pass for_each.where.
  Result<std::vector<ForEachItem>> take();

  // Whether a crawl had each of the items. None if that cannot be told, as when it went over another list.
  std::optional<std::vector<bool>> find_in(const raw::Manifest& manifest,
                                           std::span<const ForEachItem> items) const;

 private:
  ItemCollector(const HttpSettings& source, const std::set<std::string>& column_names);

  ForEachItem make_item(std::span<const decode::FieldValue> values) const;
  void add(std::span<const decode::FieldValue> values);
  Status flush();

  std::vector<std::string> names_;
  std::vector<Path> paths_;
  std::vector<bool> identifies_;
  std::map<std::string, Secrecy> secrecy_;
  std::optional<ItemFilter> filter_;
  std::vector<std::vector<decode::FieldValue>> waiting_;  // for the filter, whose values come last
  std::set<std::string> identities_;
  std::vector<ForEachItem> items_;
};

}  // namespace tarn::crawl
