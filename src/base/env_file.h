#pragma once

#include <map>
#include <string>
#include <string_view>
#include "base/error.h"

namespace tarn {

// The file beside tarn.yaml that gives values to ${NAME}s which the environment lacks.
constexpr auto kEnvFile = ".env";

// Lines of NAME=VALUE, as Docker Compose and the dotenv libraries have them. Nothing in a value is expanded.
// Errors are kUsage, start with the line's number, and never quote the text.
Result<std::map<std::string, std::string>> parse_env_file(std::string_view text);

bool is_variable_name(std::string_view name);

}  // namespace tarn
