#pragma once

#include "pipeline/lake.h"
#include "simulation/story.h"

namespace tarn::simulation {

// Calls what the command line calls. It may be a repetition, after an attempt that failed.
Status carry_out(const Command& command, const Lake& lake, const Pipeline& pipeline);

}  // namespace tarn::simulation
