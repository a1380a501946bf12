#pragma once

#include <string_view>

#include "iceberg/scan.h"

namespace tarn::iceberg {

// The path of the one data file that a file of position deletes names. Empty if it may name several, and for
// any other kind of file.
inline std::string_view delete_target(const DataFile& file) {
  if (file.content != FileContent::kPositionDeletes) return {};
  if (file.referenced_data_file) return *file.referenced_data_file;
  static const int path_id = position_delete_fields()[0].id;
  const auto lower = file.lower_bounds.find(path_id);
  const auto upper = file.upper_bounds.find(path_id);
  if (lower == file.lower_bounds.end() || upper == file.upper_bounds.end()) return {};
  return lower->second == upper->second ? std::string_view(lower->second) : std::string_view();
}

}  // namespace tarn::iceberg
