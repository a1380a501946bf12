#pragma once

#include "base/json.h"
#include "source/records.h"

namespace tarn::command {

// Gives the records the types of their JSON Schema. A `number` may be an integer that no double holds, so it
// is left to inference, with an example that keeps it from being taken for a `long`.
void apply_json_schema(const Json& schema, Records& records);

}  // namespace tarn::command
