#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "consistency/staleness.h"
#include "scheduler/pipeline_files.h"
#include "scheduler/verdict.h"

namespace tarn::scheduler {

// Gathers the facts, and has them judged. It remembers what it has read of a table or a manifest until that
// changes. Thread-safe.
class HealthCheck {
 public:
  // It waits this long for a database to tell its backlog, and then goes by the answer before.
  explicit HealthCheck(Lake lake, StaleElsewhere elsewhere = nullptr,
                       Duration patience = std::chrono::seconds(5))
      : lake_(std::move(lake)), elsewhere_(std::move(elsewhere)), patience_(patience) {}

  // The verdicts on these pipelines, with the state of this many recent slots, and on all their inputs.
  Result<std::map<std::string, Verdict>> of(const PipelineSet& pipelines, const std::set<std::string>& names,
                                            std::int64_t slots);
  // The verdict on all that belongs to no pipeline: maintenance, and the other tables.
  Result<Verdict> of_the_rest(const PipelineSet& pipelines) const;

 private:
  struct TableFacts {
    std::optional<Table> table;  // with its properties alone
    LoadedRecord record;
    std::optional<std::int64_t> rows;
    std::int64_t rescued = 0;
  };

  Result<std::shared_ptr<const TableFacts>> facts_of(const TableName& name);
  Result<std::shared_ptr<const raw::Manifest>> manifest_of(const CrawlRecord& last);
  Status ask_for_backlog(const Pipeline& leader);
  Status inspect(const Pipeline& pipeline, TableHealth& health);
  Status inspect_table(const Pipeline& pipeline, const std::string& id, TableHealth& health);
  Status inspect_cursor(const Pipeline& pipeline, TableHealth& health);

  const Lake lake_;
  const StaleElsewhere elsewhere_;
  const Duration patience_;
  BacklogWatch backlogs_;
  std::mutex mutex_;
  std::map<TableName, std::shared_ptr<const TableFacts>> tables_;
  std::map<std::string, std::shared_ptr<const raw::Manifest>> last_manifests_;  // by pipeline, with no pages
};

}  // namespace tarn::scheduler
