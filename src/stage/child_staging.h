#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>
#include "stage/staging.h"

namespace tarn {

// The elements of one child's list, each with the origin of its parent's record. They get their parent's key
// and validity only once it is known which parents have a row.
struct StagedChild {
  TableSettings table;  // with the columns that tie it to its parent
  std::vector<OpenCrawl> crawls;
  std::optional<Staged> staged;

  std::optional<Table> base_in(const std::map<TableName, Table>& bases) const {
    return bases.contains(table.name) ? std::optional(bases.at(table.name)) : std::nullopt;
  }
  std::optional<TableEdit> edit_on(const std::map<TableName, Table>& bases) const {
    return staged->edit.rebased(base_in(bases));
  }
};

using StagedChildren = std::deque<StagedChild>;

// Adds all the descendants of the table that `parent` has staged, in the order of
// TableSettings::descendants(). `bases` has those that exist.
Status stage_children(const TableContext& context, const StageRequest& request, const Staged& parent,
                      const std::map<TableName, Table>& bases, StagedChildren& children);

}  // namespace tarn
