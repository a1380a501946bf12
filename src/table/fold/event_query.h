#pragma once

#include <string>
#include "table/fold/events.h"

namespace tarn {

// The SELECT that gives a fold its events.
struct EventQuery {
  std::string select;
  // The stored files that it reads. Events::file() counts through the data files of both.
  iceberg::Scan rows, tombstones;
};

// VALUES of each data file's path and number.
std::string numbered_files(const iceberg::Scan& scan, std::size_t first);

Result<EventQuery> query_events(const Fold& fold, const EventLayout& layout);

}  // namespace tarn
