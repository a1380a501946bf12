#pragma once

// `tarn verify --source`: whether a table has just the rows that its source has now.
//
// The source is copied into a temporary folder and staged as a load would stage it. Both sides are then
// summed by ranges of their keys' hashes, and only the ranges that differ are compared key by key.

#include <string>
#include <vector>

#include "lake/lake.h"

namespace tarn {

struct KeyDifference {
  std::int64_t count = 0;
  std::vector<std::string> keys;  // the first, as JSON objects; whole rows for a table with no key
};

struct SourceComparison {
  std::int64_t source_rows = 0;
  std::int64_t table_rows = 0;
  KeyDifference missing, extra, different;  // in the table
  std::int64_t on_their_way = 0;            // keys whose changes the log has, and the table not yet

  std::int64_t differences() const { return missing.count + extra.count + different.count; }
};

// kUsage unless the table is meant to equal a source that can be read whole.
Result<SourceComparison> compare_with_source(const Lake& lake, const Pipeline& pipeline, std::size_t named);

}  // namespace tarn
