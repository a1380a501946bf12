#pragma once

#include <string_view>
#include <vector>

#include "config/yaml_node.h"
#include "table/settings.h"

namespace tarn {

// The keys `table` and `checks` of a pipeline file.
Result<TableSettings> read_table(const YamlNode& node, bool has_schedule, const TableDefaults& defaults = {});
Result<std::vector<Check>> read_checks(const YamlNode& list, bool has_schedule);

// What `tarn import` takes as flags. Errors are kUsage.
Result<TableName> parse_target_name(std::string_view text);
// One entry of partition_by.
Status add_partitioning(std::string_view text, TableSettings& table);

}  // namespace tarn
