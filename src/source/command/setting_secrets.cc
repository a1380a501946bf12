#include "source/command/setting_secrets.h"

#include <ranges>
#include "base/secret.h"
#include "base/text.h"

namespace tarn::command {

std::vector<std::string> remember_secrets_in(const std::string& setting) {
  constexpr std::size_t kMinKeyLine = 16;
  std::vector<std::string> found;
  if (const std::size_t scheme = setting.find("://"); scheme != std::string::npos) {
    const std::string_view authority = split(std::string_view(setting).substr(scheme + 3), '/')[0];
    const std::string_view user = authority.substr(0, authority.contains('@') ? authority.rfind('@') : 0);
    if (user.contains(':')) found.push_back(percent_decode(user.substr(user.find(':') + 1)));
  }
  for (const std::string_view name : {"password=", "pwd="}) {
    const std::size_t at = ascii_lower(setting).find(name);
    if (at == std::string::npos) continue;
    const std::string value = setting.substr(at + name.size());
    found.push_back(value.starts_with('\'') ? std::string(split(value, '\'')[1])
                                            : value.substr(0, value.find_first_of(" ;&")));
  }
  if (const std::size_t key = setting.find("PRIVATE KEY-----"); key != std::string::npos) {
    const std::string lines =
        replace_all(setting.substr(key, setting.find("-----END", key) - key), "\\n", "\n");
    for (const std::string_view line : split(lines, '\n') | std::views::drop(1)) {
      if (trim(line).size() >= kMinKeyLine) found.emplace_back(trim(line));
    }
  }
  for (const std::string& secret : found) remember_secret(secret, kRedacted, Secrecy::kBackendKey);
  return found;
}

}  // namespace tarn::command
