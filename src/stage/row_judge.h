#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>
#include "datafile/parquet_writer.h"
#include "query/duckdb.h"
#include "stage/batch_table.h"
#include "stage/table_layout.h"

namespace tarn {

// What completes and sorts the rows of one crawl: computed columns, table.where, delete_when and unchanged.
struct CrawlFilter {
  const TableSettings& table;
  const TableLayout& layout;
  const iceberg::TableMetadata& into;  // without the hidden columns
  Slot slot;
};

// The first four are those of StagedFiles.
enum class Verdict : std::uint8_t { kRow, kExcluded, kDeleted, kPartial, kIgnored };

struct Verdicts {
  std::vector<Verdict> rows;
  std::vector<decode::Reject> rejects;  // of those that are ignored for want of a required value
};

// Has DuckDB run a filter on batches. Thread-safe.
class RowJudge {
 public:
  // `table` has the hidden columns too. All must outlive the judge.
  RowJudge(ObjectStore& store, const iceberg::TableMetadata& table, const iceberg::Constants& constants,
           const CrawlFilter& filter)
      : store_(store), table_(table), constants_(constants), filter_(filter) {}

  Result<Verdicts> judge(const std::vector<iceberg::Batch>& batches, std::size_t lane);

 private:
  Result<std::unique_ptr<query::Connection>> connect();
  Result<std::string> verdict_sql(query::Connection& connection);
  Error explain(query::Connection& connection, const std::string& rows, const Error& error) const;

  ObjectStore& store_;
  const iceberg::TableMetadata& table_;
  const iceberg::Constants& constants_;
  const CrawlFilter filter_;

  std::mutex mutex_;
  std::unique_ptr<query::Connection> database_;  // the rest is set with it
  std::string where_ = "true";
  std::string verdict_;
  BatchTable batches_;
};

}  // namespace tarn
