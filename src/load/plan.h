#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "raw/manifest.h"
#include "table/loaded_record.h"
#include "table/mode/mode.h"
#include "table/row_origins.h"

namespace tarn {

// Whether no row from before this crawl, or from before a point in it, stays in the table.
inline bool starts_over(const TableSettings& table, const raw::Manifest& manifest) {
  return table.past == Past::kNothing &&
         (table.follows_log || table.delete_missing || table.mode->keeps_last_crawl) &&
         (manifest.copied_at || !manifest.truncations.empty());
}

// What one commit does to a pipeline's table. A load, a recrawl and a replay differ only in this.
struct LoadPlan {
  std::vector<CrawlRecord> to_apply;   // from their raw pages, in slot order
  std::vector<CrawlRecord> to_record;  // as loaded: those applied, and those that they supersede
  RowOrigins outdated;                 // rows that go first
  bool from_scratch = false;           // every row goes, and no stored type binds
  bool guard_uncovered = false;        // commit nothing if outdated rows may have hidden others
  bool is_late = false;  // the table holds a later slot than one that is applied, and that can matter
  std::string title;     // of the commit

  // From PipelineTable::complete().
  std::optional<Table> base;
  LoadedRecord record;                  // that the commit has, but for `to_record`
  Timestamp first_slot;                 // of the crawls that are applied or withdrawn
  std::map<TableName, Table> children;  // those that exist, also if the file no longer has them
  bool is_shared = false;               // other pipelines merge into the table too
};

}  // namespace tarn
