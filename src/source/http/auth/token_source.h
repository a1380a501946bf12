#pragma once

#include <functional>
#include <mutex>
#include <string>
#include "budget/gate.h"
#include "source/http/settings.h"

namespace tarn::crawl {

// For NAME=VALUE. Beside a session's id there may be a language or an address, which the data has too.
bool is_session_cookie(std::string_view cookie);

struct Tokens {
  std::string access;
  std::string refresh;
  Timestamp renew_at;
  std::string cookies;  // as a Cookie header has them

  std::string credential() const { return access + cookies; }

  // Sets `renew_at` to a little before they expire.
  void last(Timestamp from, Duration lifetime);
};

// How tokens are had, under the secrets as they are configured now.
struct Grant {
  std::string identity;  // with its secrets, so that a new one starts over
  std::string secret;    // hard to guess. If empty, the tokens cost nothing to make and are not stored
  std::string first_refresh_token;
  std::function<Result<Tokens>(const std::string& refresh_token)> request;
};

// What the requests for tokens go through. Its members must outlive it.
struct TokenClient {
  const HttpSettings& source;
  const budget::Gate& gate;

  // Fails unless the status is 2xx, or with `may_redirect` 3xx. `finish` is as for Gate::send().
  Result<http::Response> send(http::Request request, bool may_redirect = false,
                              const std::function<Status(http::Request&)>& finish = nullptr) const;
};

// Keeps tokens fresh. Thread-safe.
//
// They are kept in the state store, and renewed under a lock there: so concurrent runs renew them once, and a
// refresh token that the server rotates outlives the process. They are encrypted with the grant's secret,
// which is not stored.
class TokenSource {
 public:
  TokenSource(const budget::Gate& gate, std::function<Result<Grant>()> grant)
      : gate_(gate), grant_(std::move(grant)) {}

  // Ones that are not about to expire, and whose credential is not `refused`.
  Result<Tokens> current(const std::string& refused = "");

 private:
  const budget::Gate& gate_;
  const std::function<Result<Grant>()> grant_;
  std::mutex mutex_;
  Tokens current_;
};

}  // namespace tarn::crawl
