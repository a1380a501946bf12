#pragma once

// Values that come from ${NAME}, ${NAME:-default} and ${file:PATH}. The process remembers each one that it
// has read, so that anything on its way to a log, a manifest or the state database can be cleared of them.
// Thread-safe.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/error.h"

namespace tarn {

// A setting (a host, a symbol) may rightly appear in an API's data, and so may the key to one of the lake's
// own parts, which no API is sent. A credential must not be stored even there.
enum class Secrecy : std::uint8_t { kSetting, kBackendKey, kCredential };

// Stands for a secret that has no name.
constexpr std::string_view kRedacted = "${REDACTED}";

// Text from a project file that may refer to secrets. `$${` stands for a literal `${`.
struct SecretText {
  std::string source;
  std::string folder;  // which has the .env file, and where relative ${file:PATH}s start
  Secrecy secrecy = Secrecy::kSetting;

  // Text that is taken as it stands, whatever it looks like.
  static SecretText literal(std::string text);

  // Checks the syntax of the references, without reading them.
  Status check() const;
  bool has_references() const;
  // Each reference as redact() writes it, and its value.
  Result<std::map<std::string, std::string>> secrets() const;

  // Reads the references again, since a secret may be rotated in mid-run. Each value passes through
  // `escape`, if given. Errors are kUsage.
  Result<std::string> reveal(std::string (*escape)(std::string_view) = nullptr) const;
};

// By the name of a variable, parameter or header: one like "api_key" or "X-Auth-Token" holds a credential.
Secrecy secrecy_by_name(std::string_view name);

// Remembers a secret that was derived or received, such as an access token. `label` replaces it.
void remember_secret(std::string_view value, std::string_view label, Secrecy secrecy);

// Replaces each remembered secret of at least this secrecy, plain or escaped for a URL or JSON, by its label.
std::string redact(std::string text, Secrecy at_least = Secrecy::kSetting);

// Whether redact() knows of any credential.
bool knows_credentials();

// For a link that is followed later, and so must keep what only looks like a short secret.
std::string redact_link(std::string_view link);

}  // namespace tarn
