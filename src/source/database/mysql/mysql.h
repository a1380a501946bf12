#pragma once

#include "source/database/connection.h"

namespace tarn::database::mysql {

bool is_url(std::string_view url);

// To MySQL or MariaDB. Relative paths in the URL start at `folder`.
Result<std::unique_ptr<Connection>> open(std::string_view url, const std::string& folder);

}  // namespace tarn::database::mysql
