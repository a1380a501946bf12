#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>
#include "query/duckdb.h"
#include "source/http/settings.h"

namespace tarn::crawl {

// Has DuckDB run for_each.where. A name in it is a key of the item, with or without the item's own name
// before it.
class ItemFilter {
 public:
  static Result<ItemFilter> open(const ForEach& for_each, Slot slot);

  const std::vector<Path>& paths() const { return paths_; }

  // The places of the records that pass. Each ends with its values at paths().
  Result<std::vector<std::size_t>> passing(std::span<const std::vector<decode::FieldValue>> records);

  void warn_of_unknown_keys() const;

 private:
  std::unique_ptr<query::Connection> connection_;
  std::string condition_;
  std::vector<Path> paths_;
  std::vector<bool> is_seen_;  // empty before the first record
};

}  // namespace tarn::crawl
