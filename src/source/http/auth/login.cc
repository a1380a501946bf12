#include "source/http/auth/login.h"

#include <openssl/evp.h>
#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include "base/text.h"
#include "http/header_values.h"
#include "source/http/request_builder.h"

namespace tarn::crawl {
namespace {

// A password may be easy to guess, so what is stored under it must be slow to try.
std::string stretched(const std::string& text) {
  constexpr int kRounds = 200'000;
  constexpr std::array<unsigned char, 4> kSalt{'t', 'a', 'r',
                                               'n'};  // the text has the URL and the user's name
  std::array<unsigned char, 32> key{};
  PKCS5_PBKDF2_HMAC(text.data(), static_cast<int>(text.size()), kSalt.data(), kSalt.size(), kRounds,
                    EVP_sha256(), key.size(), key.data());
  return {key.begin(), key.end()};
}

// As Retry-After would be read: seconds from now, or a time.
std::optional<Timestamp> moment_of(const std::string& text, Timestamp now) {
  http::Headers one;
  one.add("Expires", text);
  return http::moment_in(one, "Expires", now);
}

// Returns when the last of the session's own expires, if each says so.
std::optional<Timestamp> take_cookies(const http::Headers& headers, Timestamp now, Tokens& tokens) {
  std::map<std::string, std::pair<std::string, Timestamp>> cookies;
  for (const auto& [name, value] : headers) {
    const std::vector<std::string_view> parts = split(value, ';');
    if (ascii_lower(name) != "set-cookie" || !parts[0].contains('=')) continue;
    Timestamp end = Timestamp::max();
    for (const std::string_view start : {"expires=", "max-age="}) {  // the second overrules the first
      for (const std::string_view part : parts | std::views::drop(1)) {
        if (ascii_lower(trim(part)).starts_with(start))
          end = moment_of(std::string(trim(part).substr(start.size())), now).value_or(end);
      }
    }
    cookies[std::string(trim(split(parts[0], '=')[0]))] = {std::string(trim(parts[0])), end};
  }
  std::vector<std::string> kept;
  Timestamp last = now;
  for (const auto& [cookie, end] : std::views::values(cookies)) {
    if (end > now) kept.push_back(cookie);
    if (is_session_cookie(cookie)) last = std::max(last, end);
  }
  tokens.cookies = join(kept, "; ");
  return last == now || last == Timestamp::max() ? std::nullopt : std::optional(last);
}

// The body is never quoted, as it holds the token.
Result<Tokens> read_login_answer(const LoginAuth& settings, const http::Response& response, Timestamp now) {
  Tokens tokens;
  std::optional<Timestamp> end = take_cookies(response.headers, now, tokens);
  if (!settings.token && tokens.cookies.empty())
    return fail("the login set no cookie; if its answer has a token, give the path as auth.token");
  if (settings.token) {
    const decode::FieldValue token = value_at(*settings.token, response.headers, response.body);
    if (!token.has_value() || token.text.empty() || token.kind == decode::FieldValue::Kind::kContainer) {
      return fail("the answer to the login has no token at `{}`; check auth.token, and the credentials",
                  settings.token->text());
    }
    tokens.access = token.text;
    end.reset();
  }
  for (const char* usual : {"expires_in", "expires_at"}) {
    const Place place = settings.expires.value_or(Place{decode::parse_path(usual)});
    const auto told = moment_of(value_at(place, response.headers, response.body).text, now);
    if (told > now) end = told;
  }
  tokens.last(now, settings.lifetime.value_or(end ? *end - now : std::chrono::hours(1)));
  return tokens;
}

}  // namespace

Result<Grant> login_grant(const LoginAuth& settings, const TokenClient& client,
                          const std::function<Status(http::Request&)>& authorize) {
  http::Request request = TRY(render_request(settings.request, {}));
  if (!request.headers.find("Accept")) request.headers.add("Accept", "application/json");
  std::vector<std::string> parts{request.url.text(), request.body.value_or(""),
                                 settings.token.value_or(Place()).text()};
  parts.append_range(std::views::values(request.headers));
  for (const SecretText& text : settings.own_auth->secrets()) parts.push_back(TRY(text.reveal()));

  const std::string secret = stretched(join(parts, "\n"));
  return Grant{"login" + secret, secret, "",
               [=, &settings](const std::string& /*refresh_token*/) -> Result<Tokens> {
                 // A login form sets its cookie, and sends the browser on.
                 const http::Response response = TRY(client.send(request, !settings.token, authorize));
                 return read_login_answer(settings, response, client.gate.clock().now());
               }};
}

}  // namespace tarn::crawl
