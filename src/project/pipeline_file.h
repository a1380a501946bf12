#pragma once

// Reading a pipeline file. Everything that can be known to be wrong without a request is refused here.

#include <string>
#include <vector>

#include "config/yaml_node.h"
#include "project/pipeline.h"

namespace tarn {

Result<Pipeline> read_pipeline(const YamlNode& file, const std::string& name,
                               const StreamOfFile& stream = {});

}  // namespace tarn
