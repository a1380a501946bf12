#pragma once

#include <string>

#include "base/error.h"

namespace tarn {

// A local object is visible just before it is durable, and stays so if its writer dies in between. Whoever
// takes over the objects that an earlier attempt left directly in this folder calls this before relying on
// them. Does nothing for a folder of another store, where visible means durable.
Status make_durable(const std::string& folder_uri);

}  // namespace tarn
