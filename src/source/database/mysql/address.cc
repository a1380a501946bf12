#include "source/database/mysql/address.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>

#include "base/numbers.h"
#include "base/text.h"

namespace tarn::database::mysql {
namespace {

std::unexpected<Error> wrong_url(std::string_view how) {
  return fail(ErrorKind::kUsage, "source.database.url {}", how);
}

// Returns what follows the first `mark`, and leaves what precedes it.
std::string_view cut_off(std::string_view& text, char mark) {
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) return {};
  return std::exchange(text, text.substr(0, at)).substr(at + 1);
}

Result<TlsMode> parse_mode(std::string_view text) {
  const std::array names{"disabled", "preferred", "required", "verify_ca", "verify_identity"};
  const auto* const found = std::ranges::find(names, ascii_lower(text));
  if (found == names.end())
    return wrong_url("needs an ssl-mode of DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY");
  return static_cast<TlsMode>(found - names.begin());
}

Status read_parameters(std::string_view query, const std::string& folder, Address& address) {
  const std::map<std::string_view, std::string*> paths{{"ssl-ca", &address.ca_file},
                                                       {"ssl-cert", &address.certificate_file},
                                                       {"ssl-key", &address.key_file},
                                                       {"socket", &address.socket}};
  std::optional<TlsMode> mode;
  for (std::string_view name : split(query, '&')) {
    if (name.empty()) continue;
    std::string value = percent_decode(cut_off(name, '='));
    if (value.starts_with('(') && value.ends_with(')')) value = value.substr(1, value.size() - 2);
    if (name == "ssl-mode") {
      mode = TRY(parse_mode(value));
    } else if (paths.contains(name)) {
      *paths.at(name) = std::filesystem::path(folder) / value;
    } else {
      return wrong_url(fmt::format(
          "has the parameter `{}`, and may have only ssl-mode, ssl-ca, ssl-cert, ssl-key and socket",
          excerpt(name)));
    }
  }
  if (!address.socket.empty() && address.certificate_file.empty()) address.tls = TlsMode::kDisabled;
  if (!address.ca_file.empty()) address.tls = TlsMode::kVerifyCa;
  address.tls = mode.value_or(address.tls);
  if (address.tls == TlsMode::kVerifyCa && address.ca_file.empty())
    return wrong_url("needs ssl-ca=FILE for VERIFY_CA; VERIFY_IDENTITY trusts the system's authorities");
  if (address.certificate_file.empty() != address.key_file.empty())
    return wrong_url("needs both ssl-cert and ssl-key, or neither");
  return {};
}

}  // namespace

Result<Address> Address::parse(std::string_view url, const std::string& folder) {
  Address address;
  url.remove_prefix(url.find("://") + 3);
  const std::string_view query = cut_off(url, '?');
  address.database = percent_decode(cut_off(url, '/'));
  if (const std::size_t at = url.rfind('@'); at != std::string_view::npos) {
    std::string_view user = url.substr(0, at);
    address.password = percent_decode(cut_off(user, ':'));
    address.user = percent_decode(user);
    url.remove_prefix(at + 1);
  }
  std::optional<std::int64_t> port = address.port;
  if (const std::size_t colon = url.rfind(':'); colon != std::string_view::npos && !url.ends_with(']')) {
    port = parse_integer(url.substr(colon + 1));
    url = url.substr(0, colon);
  }
  if (!port || *port < 1 || *port > 65'535)
    return wrong_url("is not as in mysql://USER:PASSWORD@HOST:3306/DATABASE?ssl-mode=REQUIRED");
  address.port = static_cast<unsigned>(*port);
  address.host = url.starts_with('[') && url.ends_with(']') ? url.substr(1, url.size() - 2) : url;
  TRY(read_parameters(query, folder, address));
  if (address.host.empty() && address.socket.empty()) return wrong_url("needs a host, or ?socket=PATH");
  return address;
}

}  // namespace tarn::database::mysql
