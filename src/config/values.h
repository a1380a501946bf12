#pragma once

// Kinds of value that several keys of the project's files have.

#include <string>
#include <string_view>

#include "config/yaml_node.h"

namespace tarn {

// A template that uses only variables that the pipeline has. `names` are those besides the slot.
Result<Template> read_template(const YamlNode& node, bool has_schedule, const std::vector<std::string>& names,
                               Secrecy secrecy);
Result<Template> read_sql(const YamlNode& node, bool has_schedule);

Result<TimeUnit> read_unit(const YamlNode& node);

bool is_header_name(std::string_view name);
Result<std::string> read_header_name(const YamlNode& node, const std::string& name);

}  // namespace tarn
