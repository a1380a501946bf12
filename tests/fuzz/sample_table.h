#pragma once

#include "iceberg/table_metadata.h"

namespace tarn::fuzz {

// A table in s3://lake that has one of everything, and a partition field of each representation.
const iceberg::TableMetadata& sample_table();

// JSON, as in the REST protocol: updates that apply to that table, and a first version of a view.
const std::string& sample_table_updates();
const std::string& sample_view_updates();

}  // namespace tarn::fuzz
