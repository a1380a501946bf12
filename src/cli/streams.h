#pragma once

#include <functional>
#include <string>
#include <vector>
#include "cli/command.h"

namespace tarn::cli {

using CommandBody = std::function<Status(const Arguments&)>;

// Runs a command with each name as the value of `option`. One's failure does not stop the others, and with
// --json it prints an array of their results.
Status for_each_name(const Arguments& arguments, const std::string& option,
                     const std::vector<std::string>& names, const CommandBody& body);

// For a command about one PIPELINE. Given a file of streams, it takes each in the order of their inputs.
// Those that it does not apply to are left out, unless that is all of them.
Status for_each_stream(const Arguments& arguments, const CommandBody& body,
                       const std::function<bool(const Pipeline&)>& applies = nullptr);

}  // namespace tarn::cli
