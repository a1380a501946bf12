#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>
#include "lake/lake.h"
#include "query/duckdb.h"

namespace tarn {

struct PreviewRequest {
  std::optional<Timestamp> slot;
  std::size_t pages = 1;
  std::size_t rows = 20;  // to show of each table
};

// What a load would give one table.
struct PreviewedTable {
  TableName name;
  std::vector<iceberg::Field> columns;  // without those that say where a row came from
  std::int64_t pages = 0;
  std::int64_t row_count = 0;
  std::int64_t deletes = 0;
  std::vector<std::string> rejects;   // the reasons
  std::unique_ptr<query::Rows> rows;  // the first ones
};

// Crawls the first pages of the next run, and stages them against the tables as they are; all in a temporary
// folder. Only the budget that it spends, and tokens that it is given, are stored. `show` gets the pipeline's
// table, and then each child.
Status preview(const Lake& lake, const Pipeline& pipeline, const PreviewRequest& request,
               const std::function<Status(PreviewedTable&)>& show);

}  // namespace tarn
