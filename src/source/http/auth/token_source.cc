#include "source/http/auth/token_source.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/seal.h"
#include "base/text.h"
#include "config/credential_names.h"
#include "state/lock.h"

namespace tarn::crawl {
namespace {

using namespace std::chrono_literals;

// The old refresh token may be spent, so the new one is stored even if a lock has been lost, and an outage is
// sat out. But it never replaces what the lock's next holder has stored.
Status store_tokens(const budget::Gate& gate, const std::string& key, const std::string& before,
                    const std::string& after) {
  const Unfenced unfenced;
  const Timestamp deadline = gate.clock().now() + 2min;
  while (true) {
    const Status stored = gate.state().update(key, [&](std::string& held) -> Status {
      if (held == before || held.empty()) held = after;
      return {};
    });
    const bool may_pass =
        failed_with(stored, ErrorKind::kTransient) || failed_with(stored, ErrorKind::kUnknownOutcome);
    if (!may_pass || gate.clock().now() >= deadline) return stored;
    gate.clock().sleep_for(200ms);
  }
}

bool is_named_like_session(std::string_view cookie) {
  const std::string name = ascii_lower(trim(cookie.substr(0, cookie.find('='))));
  return credential_sign(name, true) != CredentialSign::kNone || name.ends_with("sid") ||
         name.contains("sess");
}

void remember_tokens(const Tokens& tokens) {
  for (const std::string& token : {tokens.access, tokens.refresh})
    remember_secret(token, kRedacted, Secrecy::kCredential);
  // A credential is replaced in pages too, so a long value is taken for one only where nothing else can be.
  const std::vector<std::string_view> cookies = split(tokens.cookies, ';');
  const bool must_guess = tokens.access.empty() && std::ranges::none_of(cookies, is_named_like_session);
  for (const std::string_view cookie : cookies) {
    const bool is_credential = must_guess ? is_session_cookie(cookie) : is_named_like_session(cookie);
    remember_secret(cookie.substr(cookie.find('=') + 1), kRedacted,
                    is_credential ? Secrecy::kCredential : Secrecy::kSetting);
  }
}

}  // namespace

bool is_session_cookie(std::string_view cookie) {
  constexpr std::size_t kMinIdLength = 16;
  const std::string_view value = cookie.substr(cookie.find('=') + 1);
  return is_named_like_session(cookie) ||
         (value.size() >= kMinIdLength && !percent_decode(value).contains('@'));
}

void Tokens::last(Timestamp from, Duration lifetime) {
  renew_at = from + lifetime - std::min<Duration>(lifetime / 5, 1min);
}

Result<http::Response> TokenClient::send(http::Request request, bool may_redirect,
                                         const std::function<Status(http::Request&)>& finish) const {
  request.transport = TRY(source.current_transport());
  http::Response response = TRY(gate.send(request, 1, source.max_wait, finish));
  const Timestamp now = gate.clock().now();
  if (response.status == 429)
    TRY(gate.pause(request.url, budget::exhausted_until(response.headers, now).value_or(now)));
  if (response.status / 100 == 2 || (may_redirect && response.status / 100 == 3)) return response;
  const bool may_pass = response.status == 429 || response.status >= 500;
  return fail(may_pass ? ErrorKind::kTransient : ErrorKind::kFailed, "{} answered {}: {}{}",
              request.url.origin(), response.status, excerpt(response.body, 300),
              may_pass ? "" : "; check the settings under auth");
}

Result<Tokens> TokenSource::current(const std::string& refused) {
  const std::scoped_lock guard(mutex_);
  const auto usable = [&] {
    return !current_.credential().empty() && current_.credential() != refused &&
           gate_.clock().now() < current_.renew_at;
  };
  if (usable()) return current_;
  const Grant grant = TRY(grant_());
  const auto renew = [&]() -> Status {
    current_ = TRY(within("cannot get an access token", grant.request(current_.refresh)));
    remember_tokens(current_);
    return {};
  };
  current_ = {.refresh = grant.first_refresh_token};
  if (grant.secret.empty()) return renew().transform([&] { return current_; });

  const std::string key = "oauth2:" + to_hex(sha256(grant.identity));
  const auto lock = TRY(gate_.state().lock_value(key));
  const std::string sealed = TRY(gate_.state().value(key));
  if (const auto stored = unseal(sealed, grant.secret)) {
    current_ = TRY(read_json(*stored, [](const Json& json) -> Result<Tokens> {
      return Tokens{json.at(0), json.at(1), from_micros(json.at(2)), json.size() > 3 ? json.at(3) : Json("")};
    }));
    remember_tokens(current_);
  }
  if (usable()) return current_;

  TRY(renew());
  const Json json{current_.access, current_.refresh, to_micros(current_.renew_at), current_.cookies};
  TRY(store_tokens(gate_, key, sealed, seal(dump(json), grant.secret)));
  return current_;
}

}  // namespace tarn::crawl
