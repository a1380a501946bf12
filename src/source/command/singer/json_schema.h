#pragma once

#include "base/json.h"
#include "source/records.h"

namespace tarn::command {

// Gives the records the types that their JSON Schema leaves no doubt about. A `number` may have more digits
// than a double, so it is left to inference, with an example that keeps it from being taken for an integer.
void apply_json_schema(const Json& schema, Records& records);

}  // namespace tarn::command
