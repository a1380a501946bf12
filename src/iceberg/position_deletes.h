#pragma once

#include <vector>

#include "iceberg/schema.h"

namespace tarn::iceberg {

// The columns of a file of position deletes. The specification fixes their ids.
inline std::vector<Field> position_delete_fields() {
  return {{2147483546, "file_path", {TypeKind::kString}, true}, {2147483545, "pos", {TypeKind::kLong}, true}};
}

}  // namespace tarn::iceberg
