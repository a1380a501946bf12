#pragma once

#include "source/database/connection.h"

namespace tarn::database::sqlite {

constexpr std::string_view kScheme = "sqlite:";

// The file is only read, and never made. A relative path starts at `folder`.
Result<std::unique_ptr<Connection>> open(std::string_view url, const std::string& folder);

}  // namespace tarn::database::sqlite
