#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>
#include "cli/command.h"

namespace tarn::cli {

// With each file of streams replaced by those.
std::set<std::string> with_streams(const Project& project, const std::vector<std::string>& names);

using CommandBody = std::function<Status(const Arguments&)>;

// For a command about one pipeline, which `option` names. Given a file of streams, it does each in the order
// of their inputs, and one's failure does not stop the others; with --json it prints an array of their
// results. Those that it does not apply to are left out, unless that is all of them.
Status for_each_stream(const Arguments& arguments, const CommandBody& body,
                       const std::function<bool(const Pipeline&)>& applies = nullptr,
                       const std::string& option = "PIPELINE");

}  // namespace tarn::cli
