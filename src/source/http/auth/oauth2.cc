#include "source/http/auth/oauth2.h"

#include <array>
#include "base/json.h"
#include "base/text.h"

namespace tarn::crawl {

std::string basic_credentials(std::string_view username, std::string_view password) {
  const std::string encoded = to_base64(fmt::format("{}:{}", username, password));
  remember_secret(encoded, kRedacted, Secrecy::kCredential);
  return "Basic " + encoded;
}

Result<Tokens> request_tokens(const TokenClient& client, const std::string& token_url, const http::Url& form,
                              const std::string& authorization) {
  http::Request request{.method = "POST", .url = TRY(http::Url::parse(token_url)), .body = form.query};
  request.headers.add("Accept", "application/json");
  request.headers.add("Content-Type", "application/x-www-form-urlencoded");
  if (!authorization.empty()) request.headers.add("Authorization", authorization);
  Timestamp asked_at;
  const http::Response response = TRY(client.send(request, false, [&](http::Request&) -> Status {
    asked_at = client.gate.clock().now();
    return {};
  }));

  // The body is never quoted from here on, as it holds tokens.
  const auto fields = decode::pick(
      response.body, std::array{Path{"access_token"}, Path{"refresh_token"}, Path{"expires_in"}});
  if (!fields || !(*fields)[0].has_value()) {
    return fail("the answer from {} is not JSON with an access_token", request.url.origin());
  }
  Tokens tokens{(*fields)[0].text, (*fields)[1].has_value() ? (*fields)[1].text : ""};
  tokens.last(asked_at, parse_duration((*fields)[2].text + "s").value_or(std::chrono::hours(1)));
  return tokens;
}

Result<Grant> oauth2_grant(const OAuth2& settings, const TokenClient& client) {
  const std::string token_url = TRY(settings.token_url.reveal());
  const std::string id = TRY(settings.client_id.reveal());
  const std::string client_secret = TRY(settings.client_secret.reveal());
  Grant grant{.secret = TRY(settings.refresh_token.value_or(settings.client_secret).reveal())};
  if (settings.refresh_token) grant.first_refresh_token = grant.secret;

  // With a refresh token, the scopes must share one entry.
  Json identity{token_url, id, grant.secret};
  for (const auto& [name, value] : settings.parameters) {
    if (settings.refresh_token) break;
    const std::string revealed = TRY(value.reveal());
    identity.push_back({name, revealed});
  }
  grant.identity = dump(identity);

  grant.request = [=, &settings](const std::string& refresh_token) -> Result<Tokens> {
    http::Url form;
    form.add_parameter("grant_type", refresh_token.empty() ? "client_credentials" : "refresh_token");
    if (!refresh_token.empty()) form.add_parameter("refresh_token", refresh_token);
    if (!settings.client_in_header && !id.empty()) form.add_parameter("client_id", id);
    if (!settings.client_in_header && !client_secret.empty())
      form.add_parameter("client_secret", client_secret);
    for (const auto& [name, value] : settings.parameters) form.set_parameter(name, TRY(value.reveal()));
    Tokens tokens = TRY(request_tokens(
        client, token_url, form,
        settings.client_in_header ? basic_credentials(percent_encode(id), percent_encode(client_secret))
                                  : ""));
    if (refresh_token.empty() || tokens.refresh.empty()) tokens.refresh = refresh_token;
    return tokens;
  };
  return grant;
}

}  // namespace tarn::crawl
