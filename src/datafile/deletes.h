#pragma once

// Which data files a delete file applies to, and which of their rows are deleted by position.

#include <set>
#include <string>
#include <vector>

#include "datafile/position_set.h"
#include "iceberg/scan.h"

namespace tarn::iceberg {

// Equal for the files of one partition of one spec. It is empty if the spec does not partition, and equality
// deletes then apply everywhere. A spec of `void` fields is such a one: format 1 drops a field in that way.
Result<std::string> delete_scope(const TableMetadata& table, const DataFile& file);

// By the manifests alone, so a file of position deletes may turn out to name none of the data file's rows.
bool positions_may_reach(const LiveFile& deletes, const LiveFile& data);

// For each of `scan.data`. Only the delete files and deletion vectors that may reach one of them are opened.
Result<std::vector<PositionSet>> deleted_positions(ObjectStore& store, const Scan& scan);

// The data files that equality deletes may reach, with those deletes.
Result<Scan> under_equality_deletes(const TableMetadata& table, const Scan& scan);

// The paths of the data files that may have lost a row to one of the scan's delete files.
Result<std::set<std::string>> files_with_deletes(ObjectStore& store, const TableMetadata& table,
                                                 const Scan& scan);

}  // namespace tarn::iceberg
