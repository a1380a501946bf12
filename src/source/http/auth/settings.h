#pragma once

// The key `source.http.auth`.

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>
#include "source/http/request_template.h"
#include "storage/s3_store.h"

namespace tarn::crawl {

// Where a credential goes.
struct Carrier {
  std::string name;
  bool is_header = true;
};

struct KeyAuth {
  Carrier carrier;
  SecretText value;
  std::string prefix;  // such as "Bearer "
};

struct BasicAuth {
  SecretText username;
  SecretText password;
};

struct OAuth2 {
  SecretText token_url;
  SecretText client_id;
  SecretText client_secret;
  std::optional<SecretText> refresh_token;  // the client credentials grant, if none
  std::vector<std::pair<std::string, SecretText>> parameters;
  bool client_in_header = false;
};

struct HmacAuth {
  enum class Part : std::uint8_t { kTimestamp, kMethod, kPath, kQuery, kTarget, kBody };

  SecretText secret;
  Carrier signature{"signature", false};
  Carrier timestamp{"timestamp", false};
  bool timestamp_in_seconds = false;
  std::string algorithm = "sha256";
  bool base64 = false;
  std::vector<Part> message{Part::kQuery, Part::kBody};
  std::string separator;
};

struct JwtAuth {
  SecretText key;                   // PEM; or the JSON of a service account
  bool is_service_account = false;  // which also gives the issuer, the key's id and the token URL
  SecretText passphrase;
  std::string algorithm;  // by the kind of key, if empty
  SecretText key_id;
  TemplateTree claims;
  Duration lifetime = std::chrono::minutes(9);
  SecretText token_url;  // if there is none, the JWT is itself the bearer token
};

struct AwsAuth {
  SecretText service;
  SecretText region;
  std::optional<S3Settings::Keys> keys;  // the AWS credential chain, if none
};

struct Auth;

struct LoginAuth {
  RequestTemplate request;
  std::shared_ptr<const Auth> own_auth;  // of that request
  std::optional<Place> token;            // if none, the cookies alone are the credential
  std::optional<Place> expires;
  std::optional<Duration> lifetime;
  Carrier carrier{"Authorization"};
  std::string prefix = "Bearer ";
  std::vector<int> renew_on{401};
};

struct Auth
    : std::variant<std::monostate, KeyAuth, BasicAuth, OAuth2, HmacAuth, JwtAuth, AwsAuth, LoginAuth> {
  using variant::variant;

  std::vector<SecretText> secrets() const;
};

}  // namespace tarn::crawl
