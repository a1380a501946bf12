#pragma once

#include <string_view>

namespace tarn {

// The JSON Schemas of the two kinds of file, by which editors complete and check them.
std::string_view project_schema();
std::string_view pipeline_schema();

}  // namespace tarn
