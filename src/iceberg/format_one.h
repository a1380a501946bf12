#pragma once

#include "base/json.h"

namespace tarn::iceberg {

// The metadata of a table in format 1, with all the keys that later formats require. As for read_json(), a
// missing or mistyped key throws.
Json complete_format_one(Json metadata);

}  // namespace tarn::iceberg
