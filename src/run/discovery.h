#pragma once

#include <string>
#include "lake/lake.h"

namespace tarn {

enum class Discover : std::uint8_t {
  kIfDue,  // not again until the source's keys are edited, or its next slot has ended
  kNow,
  kUnstored  // now, and for this process alone
};

// Asks the source of a file, which is given by its name or that of a stream, for its streams. Does nothing
// for a source that does not name its own.
Status discover_streams(const Lake& lake, const std::string& name, Discover when);

}  // namespace tarn
