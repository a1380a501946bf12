#pragma once

#include <vector>

#include "iceberg/manifest.h"
#include "iceberg/predicate.h"

namespace tarn::iceberg {

// The entries whose partition may match a predicate from Predicate::on_partitions(). The others' counts and
// bounds, which are most of a manifest, are not decoded.
Result<std::vector<ManifestEntry>> read_matching_entries(ObjectStore& store, const Manifest& manifest,
                                                         const BoundSpec& spec,
                                                         const Predicate& on_partitions);

}  // namespace tarn::iceberg
