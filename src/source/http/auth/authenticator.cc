#include "source/http/auth/authenticator.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <algorithm>

#include "base/text.h"
#include "source/http/auth/jwt.h"
#include "source/http/auth/login.h"
#include "source/http/auth/oauth2.h"
#include "source/http/request_builder.h"

namespace tarn::crawl {
namespace {

void put(http::Request& request, const Carrier& carrier, const std::string& value) {
  if (carrier.is_header) {
    request.headers.set(carrier.name, value);
  } else {
    request.url.set_parameter(carrier.name, value);
  }
}

std::string hmac(const std::string& algorithm, std::string_view key, std::string_view message) {
  std::string digest(EVP_MAX_MD_SIZE, '\0');
  unsigned size = 0;
  HMAC(EVP_get_digestbyname(algorithm.c_str()), key.begin(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(message.begin()), message.size(),
       reinterpret_cast<unsigned char*>(digest.data()), &size);
  return digest.substr(0, size);
}

void sign(http::Request& request, const HmacAuth& auth, const std::string& secret, Timestamp now) {
  const std::string timestamp = std::to_string(to_millis(now) / (auth.timestamp_in_seconds ? 1000 : 1));
  // A next link may repeat the signature of the request before.
  if (!auth.signature.is_header) request.url.remove_parameter(auth.signature.name);
  put(request, auth.timestamp, timestamp);
  // In the order of HmacAuth::Part.
  const std::array parts{timestamp,         request.method,       request.url.path,
                         request.url.query, request.url.target(), request.body.value_or("")};
  std::vector<std::string> message;
  message.reserve(auth.message.size());
  for (const HmacAuth::Part part : auth.message) message.push_back(parts[std::to_underlying(part)]);
  const std::string digest = hmac(auth.algorithm, secret, join(message, auth.separator));
  put(request, auth.signature, auth.base64 ? to_base64(digest) : to_hex(digest));
}

// The credential as it is configured now; a file may have been rewritten since it was last read.
Result<std::string> configured_credential(const Auth& auth) {
  if (const auto* key = std::get_if<KeyAuth>(&auth)) return key->value.reveal();
  if (const auto* signer = std::get_if<HmacAuth>(&auth)) return signer->secret.reveal();
  if (const auto* basic = std::get_if<BasicAuth>(&auth)) {
    return basic_credentials(TRY(basic->username.reveal()), TRY(basic->password.reveal()));
  }
  return "";
}

}  // namespace

Authenticator::Authenticator(const Auth& auth, const TokenClient& client)
    : auth_(auth), clock_(client.gate.clock()) {
  if (const auto* oauth = std::get_if<OAuth2>(&auth_))
    tokens_.emplace(client.gate, [=] { return oauth2_grant(*oauth, client); });
  if (const auto* jwt = std::get_if<JwtAuth>(&auth_))
    tokens_.emplace(client.gate, [=] { return jwt_grant(*jwt, client); });
  if (const auto* login = std::get_if<LoginAuth>(&auth_)) {
    of_login_ = std::make_unique<Authenticator>(*login->own_auth, client);
    tokens_.emplace(client.gate, [login, client, this] {
      return login_grant(*login, client, [this](http::Request& request) -> Status {
        TRY(of_login_->apply(request));
        return {};
      });
    });
  }
}

Status Authenticator::prepare() {
  if (tokens_) TRY(tokens_->current());
  TRY(configured_credential(auth_));
  return {};
}

Result<std::string> Authenticator::apply(http::Request& request) {
  if (tokens_) {
    const Tokens tokens = TRY(tokens_->current());
    static const LoginAuth usual;
    const auto* login = std::holds_alternative<LoginAuth>(auth_) ? &std::get<LoginAuth>(auth_) : &usual;
    if (!tokens.cookies.empty()) {
      const auto own = request.headers.find("Cookie");
      request.headers.set("Cookie", own ? *own + "; " + tokens.cookies : tokens.cookies);
    }
    if (!tokens.access.empty()) put(request, login->carrier, login->prefix + tokens.access);
    return tokens.credential();
  }
  std::string credential = TRY(configured_credential(auth_));
  if (std::holds_alternative<BasicAuth>(auth_)) request.headers.set("Authorization", credential);
  if (const auto* key = std::get_if<KeyAuth>(&auth_)) put(request, key->carrier, key->prefix + credential);
  if (const auto* signer = std::get_if<HmacAuth>(&auth_)) sign(request, *signer, credential, clock_.now());
  if (const auto* aws = std::get_if<AwsAuth>(&auth_)) TRY(sign_for_aws(*aws, request));
  return credential;
}

Status Authenticator::sign_for_aws(const AwsAuth& aws, http::Request& request) {
  if (const std::scoped_lock lock(mutex_); !signer_) {
    const std::string service = TRY(aws.service.reveal());
    const std::string region = TRY(aws.region.reveal());
    signer_ = TRY(AwsSigner::open({service, region, aws.keys}));
  }
  // A signature is of the query in one spelling, so that is the one that is sent.
  for (const std::string query = std::exchange(request.url.query, "");
       const std::string_view pair : split(query, '&')) {
    const std::size_t equals = std::min(pair.find('='), pair.size());
    const auto plain = [](std::string_view text) {
      return percent_decode(replace_all(std::string(text), "+", " "));
    };
    if (!pair.empty())
      request.url.add_parameter(plain(pair.substr(0, equals)),
                                plain(pair.substr(std::min(equals + 1, pair.size()))));
  }
  const AwsSigner::Headers headers(request.headers.begin(), request.headers.end());
  for (const auto& [name, value] :
       TRY(signer_->sign(request.method, request.url.text(), headers, request.body.value_or("")))) {
    if (name == "x-amz-security-token") remember_secret(value, kRedacted, Secrecy::kCredential);
    request.headers.set(name, value);
  }
  return {};
}

bool Authenticator::is_refusal(const http::Url& url, const http::Response& response) const {
  const auto* login = std::get_if<LoginAuth>(&auth_);
  if (!login) return response.status == 401;
  if (std::ranges::contains(login->renew_on, response.status)) return true;
  // A site sends a browser whose session has ended to its login page.
  const auto location = response.headers.find("Location");
  if (response.status / 100 != 3 || !location) return false;
  const auto target = url.resolve(*location);
  const auto own = render_request(login->request, {});
  return target && own && target->path == own->url.path;
}

Result<bool> Authenticator::replace(const std::string& refused) {
  return (tokens_ ? TRY(tokens_->current(refused)).credential() : TRY(configured_credential(auth_))) !=
         refused;
}

}  // namespace tarn::crawl
