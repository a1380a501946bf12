#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "state/run_store.h"
#include "table/pending_snapshot.h"
#include "table/row_origins.h"
#include "table/settings.h"
#include "table/slot_range.h"

namespace tarn {

// One crawl's records as data files, by what they do.
struct StagedFiles {
  std::vector<iceberg::DataFile> rows;
  std::vector<iceberg::DataFile> excluded;  // by table.where, where that makes tombstones of them
  std::vector<iceberg::DataFile> deleted;   // by table.delete_when
  std::vector<iceberg::DataFile> partial;   // with kUnchangedColumn
};

// In staged files, the list at table.unchanged.
constexpr auto kUnchangedColumn = "$unchanged";

// What one crawl brings.
struct Incoming {
  const CrawlRecord& crawl;
  std::vector<iceberg::DataFile> rows;
  std::vector<iceberg::DataFile> tombstones;
};

// The table that a mode works on.
struct ModeContext {
  const RunStore& runs;
  const TableSettings& table;
  PendingSnapshot& pending;
  PendingSnapshot* tombstones = nullptr;  // if there are any
};

struct ModeTraits {
  std::string name;
  bool only_appends = false;       // no crawl touches the rows of another
  bool needs_full_crawls = false;  // a crawl replaces all that it covers, so it must have all of that
  bool keeps_last_crawl = false;   // the table is its newest crawl alone
  bool has_unique_key = false;     // a key has one row, so a record that comes again does no harm
  Past past = Past::kNothing;
};

// One table.mode. All keep one rule: a table equals its pipeline's crawls applied in slot order, whatever
// order they are loaded in.
class Mode : public ModeTraits {
 public:
  explicit Mode(ModeTraits traits) : ModeTraits(std::move(traits)) {}
  virtual ~Mode() = default;

  // That the table has the settings which the mode needs.
  virtual Status check(const TableSettings& /*table*/) const { return {}; }
  // Those of them that decide which rows stay, by their keys in the file.
  virtual std::map<std::string, std::string> describe(const TableSettings& /*table*/) const { return {}; }

  // Puts in one crawl's files. The table has those of the crawls before it, and none that it is a recrawl of.
  virtual Status add(const ModeContext& context, const Incoming& incoming) const;
  // Once all are added.
  virtual Status finish(const ModeContext& /*context*/) const { return {}; }

  // Whether taking `outdated` rows and tombstones out for the `incoming` ones could uncover rows of other
  // crawls, which those had overwritten or beaten. Only the raw pages still have them.
  virtual Result<bool> may_uncover_rows(const ModeContext& context, const RowOrigins& outdated,
                                        const std::vector<Incoming>& incoming) const = 0;

  // Whether a row can take the place of one from another slot.
  virtual bool replaces_other_slots(const TableSettings& /*table*/) const { return !only_appends; }
  // The slots whose rows can have hidden those of this one, or been hidden by them.
  virtual SlotRange competing_slots(const TableSettings& /*table*/, Timestamp /*slot*/) const { return {}; }
  // The columns that a tombstone shares with the table's rows. None if the table needs no tombstones.
  virtual std::vector<std::string> tombstone_columns(const TableSettings& /*table*/) const { return {}; }
};

const Mode& overwrite_mode();
const Mode& overwrite_partitions_mode();
const Mode& merge_mode();
const Mode& history_mode();

// Null if there is none of that name.
const Mode* find_mode(std::string_view name);

// Both in the same order.
const std::vector<const Mode*>& modes();
std::vector<std::string> mode_names();

}  // namespace tarn
