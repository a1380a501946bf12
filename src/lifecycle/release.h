#pragma once

#include <string>

#include "lake/lake.h"

namespace tarn {

// Frees what the source keeps for the pipeline's chain, such as a replication slot. Where its file is gone,
// or leads elsewhere now, a warning says how to do that by hand.
Status release_source(const Lake& lake, const std::string& name);

// Keeps the runs of the pipeline's leader away. Null if it has none.
Result<std::unique_ptr<Lock>> lock_leader_of(const Lake& lake, const std::string& pipeline);

}  // namespace tarn
