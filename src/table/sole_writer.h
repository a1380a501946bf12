#pragma once

#include <optional>
#include <string>
#include "catalog/table_edit.h"
#include "table/loaded_record.h"
#include "table/settings.h"

namespace tarn {

// A table whose rows build on each other, or that has children, is rebuilt from the crawls of one pipeline,
// and so no other may load it. A table property has the setting that makes it so.
Status record_exclusive_setting(TableEdit& edit, const TableSettings& table);

// For the pipeline with this id. An import has no record of its settings, so `may_edit` is false for it.
Status check_sole_writer(const TableSettings& table, const std::optional<Table>& base,
                         const LoadedRecord& record, const std::string& id, bool may_edit);

}  // namespace tarn
