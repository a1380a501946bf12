#pragma once

// A record that wins and leaves no row must still beat older ones that are loaded later. So NAME_tombstones
// keeps what ranks it, and nothing else: in mode merge its key, `order_by` and origin; in mode
// overwrite_partitions, one row for each partition that was emptied.
//
// If several pipelines merge into the table, it also keeps whole the rows that another pipeline's version
// outranks: see shared_merge.h. It then has all the table's columns, and kOutrankedColumn.

#include <memory>
#include <optional>

#include "catalog/table_edit.h"
#include "table/context.h"
#include "table/pending_snapshot.h"
#include "table/settings.h"

namespace tarn {

constexpr auto kOutrankedColumn = "_outranked";

// True for a delete that had no `order_by` of its own, and has taken that of the row which it ended.
constexpr auto kUnrankedColumn = "_unranked";

// The key and the order by which a table's outranked rows have lost. None if it keeps no such rows.
Result<std::optional<TableSettings>> shared_ranking(const TableContext& context, const TableName& table);

// The next version of a table's tombstones.
class Tombstones {
 public:
  struct Options {
    bool will_add = false;
    bool from_scratch = false;  // they start empty
    bool is_shared = false;     // they keep outranked rows too
  };
  // `rows` is the next version of the table, and must outlive them. Null if there are none, and none may
  // come.
  static Result<std::unique_ptr<Tombstones>> open(const TableContext& context, const TableSettings& table,
                                                  PendingSnapshot& rows, Options options);
  Tombstones(const TableContext& context, const TableSettings& table, PendingSnapshot& rows, TableEdit edit);

  PendingSnapshot& pending() { return pending_; }
  // Files, not yet added, that stand for the rows of `files`.
  Result<std::vector<iceberg::DataFile>> write(const std::vector<iceberg::DataFile>& files);
  // For the commit of the rows. None if nothing has changed.
  Result<std::optional<TableChange>> change();

 private:
  Status convert_from(const iceberg::TableMetadata& stored);

  const TableContext& context_;
  const TableSettings& table_;
  PendingSnapshot& rows_;
  TableEdit edit_;
  const iceberg::TableMetadata metadata_;
  PendingSnapshot pending_;
  bool starts_empty_ = false;
};

}  // namespace tarn
