#pragma once

#include <string>
#include <vector>

namespace tarn::command {

// The secrets inside a setting, which a program may print by themselves: the password of a URL or a
// connection string, and each line of a private key. They are kept out of messages from now on.
std::vector<std::string> remember_secrets_in(const std::string& setting);

}  // namespace tarn::command
