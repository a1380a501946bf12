#pragma once

#include <string>

#include "base/secret.h"

namespace tarn::database {

// Where the password stands in SCHEME://USER:PASSWORD@HOST, also if it has characters that should have been
// escaped. Its length is 0 if there is none.
struct PasswordPlace {
  std::size_t start = 0;
  std::size_t length = 0;
};

PasswordPlace find_password(std::string_view url);

// The same for a URL as a file has it, with its references.
PasswordPlace find_written_password(std::string_view source);

// The URL with its secrets filled in, and its password escaped. From then on that password is redacted.
Result<std::string> reveal_url(const SecretText& url);

}  // namespace tarn::database
