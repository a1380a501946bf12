#pragma once

#include "source/database/connection.h"

namespace tarn::database::adbc {

// Through the driver that the settings name. `url` has its secrets filled in, and may be empty.
Result<std::unique_ptr<Connection>> open(const Settings& settings, const std::string& url);

}  // namespace tarn::database::adbc
