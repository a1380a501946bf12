#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lake/lake.h"

namespace tarn {

// With its companions, in a commit that can be rolled back.
Status drop_table(const Lake& lake, const TableName& table);

// What a pipeline has in the lake, from before its resets too.
struct PipelineData {
  std::vector<CrawlRecord> crawls;
  std::vector<TableName> tables;
};

Result<PipelineData> data_of(const Lake& lake, const std::string& pipeline);

// Takes its rows out of the tables on main, and drops those that have no others. Then deletes its raw pages
// and its state. It waits for backups and the pipeline's runs, and once it has begun none starts until it has
// been finished.
Status drop_pipeline(const Lake& lake, const std::string& pipeline);

// The pipelines with runs that were streams of the file of this name, and are in no file now.
Result<std::vector<std::string>> retired_streams(const Lake& lake, const std::string& file);

}  // namespace tarn
