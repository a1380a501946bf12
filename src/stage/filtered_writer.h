#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "datafile/table_writer.h"
#include "stage/row_judge.h"
#include "table/mode/mode.h"

namespace tarn {

struct WrittenFiles {
  StagedFiles files;
  std::vector<decode::Reject> rejects;  // rows that lack a required value
};

// A TableWriter with a filter before it. DuckDB judges the rows in memory, so each is written once at most.
class FilteredWriter {
 public:
  virtual ~FilteredWriter() = default;

  // `table` has the columns of the batches, hidden ones too. It and the store must outlive the writer.
  static Result<std::unique_ptr<FilteredWriter>> open(ObjectStore& store, const iceberg::TableMetadata& table,
                                                      const iceberg::Constants& constants,
                                                      const std::optional<CrawlFilter>& filter,
                                                      std::size_t lanes);

  virtual Status write(std::size_t lane, iceberg::Batch batch) = 0;

  // An error in the filter shows only here. Until all rows are decoded, it may be the schema that is wrong.
  virtual Result<WrittenFiles> finish() = 0;
};

// For files that were written elsewhere with no filter. It deletes them.
Result<WrittenFiles> filter_files(ObjectStore& store, const iceberg::TableMetadata& table,
                                  const std::vector<iceberg::DataFile>& files, const CrawlFilter& filter);

void discard(ObjectStore& store, const StagedFiles& files);

}  // namespace tarn
