#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/scan.h"
#include "storage/object_store.h"

namespace tarn::iceberg {

// Visits each row of such a file: a data file's path, and a row's place in it.
Status read_position_deletes(ObjectStore& store, const std::string& path,
                             const std::function<void(std::string_view, std::int64_t)>& visit);

// Both ends are included.
struct PathRange {
  std::string_view least;
  std::optional<std::string_view> greatest;
};

using PositionRunVisitor = std::function<void(std::string_view, std::span<const std::int64_t>)>;

// The same for many rows of one data file at a time. It skips the row groups whose paths `wants` refuses.
Status read_position_runs(ObjectStore& store, const DataFile& file,
                          const std::function<bool(const PathRange&)>& wants,
                          const PositionRunVisitor& visit);

}  // namespace tarn::iceberg
