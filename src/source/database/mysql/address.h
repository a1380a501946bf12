#pragma once

// mysql://USER:PASSWORD@HOST:PORT/DATABASE?ssl-mode=REQUIRED, as MySQL's own programs read it.

#include <string>

#include "base/error.h"

namespace tarn::database::mysql {

// Each asks more than the one before.
enum class TlsMode : std::uint8_t { kDisabled, kPreferred, kRequired, kVerifyCa, kVerifyIdentity };

struct Address {
  // Relative paths start at `folder`. Errors are kUsage, and never quote the URL.
  static Result<Address> parse(std::string_view url, const std::string& folder);

  std::string user;
  std::string password;
  std::string host;
  unsigned port = 3306;
  std::string database;  // may be empty
  std::string socket;    // in place of the host
  TlsMode tls = TlsMode::kPreferred;
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
};

}  // namespace tarn::database::mysql
