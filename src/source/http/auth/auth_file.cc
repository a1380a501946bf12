#include "source/http/auth/auth_file.h"

#include <ranges>

#include "base/text.h"
#include "config/values.h"
#include "source/http/auth/jwt.h"
#include "source/http/request_file.h"

namespace tarn::crawl {
namespace {

constexpr Secrecy kCredential = Secrecy::kCredential;

// From the keys PREFIXheader and PREFIXparam.
Result<std::optional<Carrier>> read_carrier(const YamlNode& auth, const std::string& prefix = "") {
  const YamlNode header = auth[prefix + "header"];
  const YamlNode parameter = auth[prefix + "param"];
  if (header && parameter) return header.error("give either this or `{}`", parameter.key());
  if (header) return Carrier{TRY(read_header_name(header, TRY(header.text())))};
  if (parameter) return Carrier{TRY(parameter.text()), false};
  return std::nullopt;
}

Result<Auth> read_bearer(const YamlNode& auth) {
  TRY(auth.allow({"type", "token"}));
  return KeyAuth{{"Authorization"}, TRY(auth["token"].secret(kCredential)), "Bearer "};
}

Result<Auth> read_api_key(const YamlNode& auth) {
  TRY(auth.allow({"type", "header", "param", "value"}));
  const auto carrier = TRY(read_carrier(auth));
  if (!carrier) return auth.error("say where the key goes, with `header` or `param`");
  return KeyAuth{*carrier, TRY(auth["value"].secret(kCredential))};
}

Result<Auth> read_basic(const YamlNode& auth) {
  TRY(auth.allow({"type", "username", "password"}));
  // With no password, the user name is an API key.
  const bool has_password = auth["password"] && !TRY(auth["password"].text()).empty();
  return BasicAuth{TRY(auth["username"].secret(has_password ? Secrecy::kSetting : kCredential)),
                   has_password ? TRY(auth["password"].secret(kCredential)) : SecretText()};
}

Result<Auth> read_oauth2(const YamlNode& auth) {
  TRY(auth.allow({"type", "token_url", "client_id", "client_secret", "refresh_token", "scope", "params",
                  "client_auth"}));
  OAuth2 oauth{TRY(auth["token_url"].secret())};
  if (const auto node = auth["refresh_token"]) oauth.refresh_token = TRY(node.secret(kCredential));
  if (const auto node = auth["client_id"]; node || !oauth.refresh_token) oauth.client_id = TRY(node.secret());
  if (const auto node = auth["client_secret"]; node || !oauth.refresh_token) {
    oauth.client_secret = TRY(node.secret(kCredential));
  }
  if (const auto node = auth["scope"]) oauth.parameters.emplace_back("scope", TRY(node.secret()));
  for (const YamlNode& node : TRY(auth["params"].entries())) {
    oauth.parameters.emplace_back(node.key(), TRY(node.secret(secrecy_by_name(node.key()))));
  }
  if (const auto node = auth["client_auth"]) {
    oauth.client_in_header = TRY(node.choice<bool>({"body", "basic"}));
  }
  return oauth;
}

Result<Auth> read_hmac(const YamlNode& auth) {
  TRY(auth.allow({"type", "secret", "header", "param", "timestamp_header", "timestamp_param",
                  "timestamp_unit", "algorithm", "encoding", "message", "separator"}));
  HmacAuth hmac{TRY(auth["secret"].secret(kCredential))};
  hmac.signature = TRY(read_carrier(auth)).value_or(hmac.signature);
  hmac.timestamp = TRY(read_carrier(auth, "timestamp_")).value_or(hmac.timestamp);
  if (const auto node = auth["timestamp_unit"]) {
    hmac.timestamp_in_seconds = TRY(node.choice<bool>({"ms", "s"}));
  }
  const std::vector<std::string> algorithms{"sha256", "sha384", "sha512", "sha1"};
  if (const auto node = auth["algorithm"]) {
    hmac.algorithm = algorithms[TRY(node.choice<std::size_t>(algorithms))];
  }
  if (const auto node = auth["encoding"]) hmac.base64 = TRY(node.choice<bool>({"hex", "base64"}));
  if (const auto node = auth["separator"]) hmac.separator = TRY(node.text());
  if (auth["message"]) hmac.message.clear();
  for (const YamlNode& part : auth["message"].items()) {
    hmac.message.push_back(
        TRY(part.choice<HmacAuth::Part>({"timestamp", "method", "path", "query", "target", "body"})));
  }
  return hmac;
}

// A token serves every slot and item.
Status check_has_no_variables(const YamlNode& node, const std::vector<const Template*>& templates) {
  for (const Template* text : templates) {
    if (!text->variable_names().empty())
      return node.error("{{{{...}}}} is not expanded here; write the value out");
  }
  return {};
}

Result<Auth> read_jwt(const YamlNode& auth) {
  TRY(auth.allow({"type", "private_key", "service_account", "passphrase", "algorithm", "key_id", "claims",
                  "scope", "lifetime", "token_url"}));
  const YamlNode account = auth["service_account"];
  if (static_cast<bool>(account) == static_cast<bool>(auth["private_key"]))
    return auth.error("give either `private_key` or `service_account`, as in \"${{file:key.pem}}\"");
  JwtAuth jwt{TRY((account ? account : auth["private_key"]).secret(kCredential)), static_cast<bool>(account)};
  if (const auto node = auth["passphrase"]) jwt.passphrase = TRY(node.secret(kCredential));
  if (const auto node = auth["algorithm"]) {
    std::vector names(std::from_range, std::views::transform(jwt_algorithms(), ascii_lower));
    jwt.algorithm = jwt_algorithms()[TRY(node.choice<std::size_t>(names))];
  }
  if (const auto node = auth["key_id"]) jwt.key_id = TRY(node.secret());
  if (const auto node = auth["lifetime"]) jwt.lifetime = TRY(node.duration(std::chrono::seconds(5)));
  if (const auto node = auth["token_url"]) jwt.token_url = TRY(node.secret());
  const auto read_text = [](const YamlNode& node) { return node.text_template(); };
  for (const YamlNode& claim : TRY(auth["claims"].entries()))
    jwt.claims.children.push_back(TRY(TemplateTree::read(claim, read_text)));
  if (const auto node = auth["scope"]) {
    jwt.claims.children.push_back({.kind = TemplateTree::Kind::kLiteral,
                                   .key = "scope",
                                   .literal = json_string(join(TRY(node.texts()), " "))});
  }
  std::vector<const Template*> templates;
  jwt.claims.collect_templates(templates);
  TRY(check_has_no_variables(auth["claims"], templates));
  return jwt;
}

Result<Auth> read_aws(const YamlNode& auth) {
  TRY(auth.allow({"type", "service", "region", "access_key", "secret_key", "session_token"}));
  AwsAuth aws{TRY(auth["service"].secret()), TRY(auth["region"].secret())};
  if (!auth["access_key"] && !auth["secret_key"] && !auth["session_token"]) return aws;
  // The key's id is in every presigned URL, which must stay as it is.
  aws.keys.emplace().access_key = TRY(auth["access_key"].secret(Secrecy::kBackendKey));
  aws.keys->secret_key = TRY(auth["secret_key"].secret(kCredential));
  if (const auto node = auth["session_token"]) aws.keys->session_token = TRY(node.secret(kCredential));
  return aws;
}

Result<Auth> read_login(const YamlNode& auth) {
  TRY(auth.allow(with_request_keys(
      {"type", "auth", "token", "expires", "lifetime", "header", "param", "prefix", "renew_on"})));
  LoginAuth login{TRY(RequestReader().request(auth)), std::make_shared<Auth>(TRY(read_auth(auth["auth"])))};
  TRY(check_has_no_variables(auth, login.request.own_templates()));
  if (!auth["method"]) login.request.method = "POST";
  login.token = TRY(read_place(auth["token"]));
  if (login.token) TRY(auth["token"].require_literal());
  login.expires = TRY(read_place(auth["expires"]));
  if (const auto node = auth["lifetime"]) login.lifetime = TRY(node.duration(std::chrono::milliseconds(1)));

  for (const char* key : {"header", "param", "prefix"}) {
    if (auth[key] && !login.token)
      return auth[key].error("this needs `token`, the path at which the answer has it");
  }
  login.carrier = TRY(read_carrier(auth)).value_or(login.carrier);
  if (ascii_lower(login.carrier.name) != "authorization") login.prefix.clear();
  if (const auto node = auth["prefix"]) login.prefix = TRY(node.text());
  // YAML drops the space after a scheme, but `session=` has none.
  if (!login.prefix.empty() && std::isalpha(static_cast<unsigned char>(login.prefix.back())))
    login.prefix += ' ';

  if (!login.token) login.renew_on.push_back(403);
  if (auth["renew_on"]) login.renew_on.clear();
  for (const YamlNode& status : auth["renew_on"].items())
    login.renew_on.push_back(static_cast<int>(TRY(status.integer(300, 599))));
  return login;
}

}  // namespace

Result<Auth> read_auth(const YamlNode& auth) {
  if (!auth) return Auth();
  const std::vector<std::string> types{"bearer", "api_key", "basic",     "oauth2",
                                       "hmac",   "jwt",     "aws_sigv4", "login"};
  if (!auth["type"]) {
    // Every key is named, since one of them is likely a misspelling of `type`.
    std::vector<std::string> keys;
    for (const YamlNode& entry : TRY(auth.entries())) {
      keys.push_back(excerpt(entry.key().substr(0, entry.key().find_first_of(": =")), 24));
    }
    return auth.error("it needs a `type` ({}), and has only the keys {}", join(types, ", "),
                      join(keys, ", "));
  }
  // Not quoted: it may be a whole header that was pasted in.
  const auto type = auth["type"].choice<std::size_t>(types);
  if (!type) return auth["type"].error("expected one of {}", join(types, ", "));
  return std::array{read_bearer, read_api_key, read_basic, read_oauth2,
                    read_hmac,   read_jwt,     read_aws,   read_login}[*type](auth);
}

}  // namespace tarn::crawl
