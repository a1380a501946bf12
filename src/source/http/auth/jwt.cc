#include "source/http/auth/jwt.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <algorithm>
#include <array>
#include <memory>
#include "base/json.h"
#include "base/random.h"
#include "base/text.h"
#include "source/http/auth/oauth2.h"

namespace tarn::crawl {
namespace {

using namespace std::chrono_literals;

std::string to_base64url(std::string_view bytes) {
  return replace_all(replace_all(replace_all(to_base64(bytes), "+", "-"), "/", "_"), "=", "");
}

class SigningKey {
 public:
  static Result<SigningKey> read(const std::string& pem, std::string passphrase, std::string algorithm) {
    // In an environment variable, line ends are often spelled out.
    const std::string text = replace_all(pem, "\\n", "\n");
    const std::unique_ptr<BIO, decltype(&BIO_free)> input(
        BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
    SigningKey key;
    key.key_.reset(PEM_read_bio_PrivateKey(input.get(), nullptr, nullptr, passphrase.data()), EVP_PKEY_free);
    ERR_clear_error();
    if (!key.key_) {
      return fail(ErrorKind::kUsage, "auth: the private key {}",
                  text.contains("ENCRYPTED") ? "is encrypted; give its right `passphrase`"
                                             : "is not in PEM form; for a file, write \"${file:PATH}\"");
    }
    const auto is = [&](const char* type) { return EVP_PKEY_is_a(key.key_.get(), type) == 1; };
    const int bits = EVP_PKEY_get_bits(key.key_.get());
    std::vector<std::string> fitting;
    if (is("RSA")) fitting = {"RS256", "RS384", "RS512", "PS256"};
    if (is("EC") && (bits == 256 || bits == 384)) fitting = {fmt::format("ES{}", bits)};
    if (is("ED25519")) fitting = {"EdDSA"};
    if (algorithm.empty() && !fitting.empty()) algorithm = fitting[0];
    if (!std::ranges::contains(fitting, algorithm)) {
      return fail(ErrorKind::kUsage, "auth: {}",
                  fitting.empty() ? "the key must be RSA, P-256, P-384 or Ed25519"
                                  : "with this key, `algorithm` is one of " + join(fitting, ", "));
    }
    key.algorithm_ = std::move(algorithm);
    return key;
  }

  const std::string& algorithm() const { return algorithm_; }

  Result<std::string> sign(const std::string& message) const {
    const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    const EVP_MD* digest =
        algorithm_ == "EdDSA" ? nullptr : EVP_get_digestbyname(("sha" + algorithm_.substr(2)).c_str());
    EVP_PKEY_CTX* options = nullptr;
    bool is_ready = EVP_DigestSignInit(context.get(), &options, digest, nullptr, key_.get()) == 1;
    if (is_ready && algorithm_.starts_with("PS")) {
      is_ready = EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING) == 1 &&
                 EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST) == 1;
    }
    std::size_t size = EVP_PKEY_get_size(key_.get());
    std::vector<unsigned char> signature(size);
    if (!is_ready ||
        EVP_DigestSign(context.get(), signature.data(), &size,
                       reinterpret_cast<const unsigned char*>(message.data()), message.size()) != 1) {
      return fail("OpenSSL cannot sign with this key");
    }
    signature.resize(size);
    if (algorithm_.starts_with("ES")) signature = as_two_numbers(signature);
    return std::string(signature.begin(), signature.end());
  }

 private:
  // JWS has R and S side by side, where OpenSSL gives DER.
  std::vector<unsigned char> as_two_numbers(const std::vector<unsigned char>& der) const {
    const unsigned char* start = der.data();
    const std::unique_ptr<ECDSA_SIG, decltype(&ECDSA_SIG_free)> pair(
        d2i_ECDSA_SIG(nullptr, &start, std::ssize(der)), ECDSA_SIG_free);
    const int width = EVP_PKEY_get_bits(key_.get()) / 8;
    std::vector<unsigned char> both(2 * static_cast<std::size_t>(width));
    BN_bn2binpad(ECDSA_SIG_get0_r(pair.get()), both.data(), width);
    BN_bn2binpad(ECDSA_SIG_get0_s(pair.get()), &both[width], width);
    return both;
  }

  std::shared_ptr<EVP_PKEY> key_;
  std::string algorithm_;
};

// All of a JWT but its times.
struct JwtParts {
  std::string pem;
  std::string key_id;
  std::string token_url;
  Json claims;
};

Result<JwtParts> jwt_parts(const JwtAuth& settings) {
  JwtParts parts{.pem = TRY(settings.key.reveal())};
  parts.key_id = TRY(settings.key_id.reveal());
  parts.token_url = TRY(settings.token_url.reveal());
  parts.claims = TRY(parse_json(TRY(settings.claims.render_json({}))));
  if (settings.is_service_account) {
    const auto found = decode::pick(parts.pem, std::array{Path{"private_key"}, Path{"client_email"},
                                                          Path{"private_key_id"}, Path{"token_uri"}});
    if (!found || !(*found)[0].has_value() || !(*found)[1].has_value()) {
      return fail(ErrorKind::kUsage,
                  "auth.service_account is not JSON with a private_key and a client_email; for a file, write "
                  "\"${{file:PATH}}\"");
    }
    parts.pem = (*found)[0].text;
    remember_secret(parts.pem, kRedacted, Secrecy::kCredential);
    parts.claims.emplace("iss", (*found)[1].text);
    if (parts.key_id.empty()) parts.key_id = (*found)[2].text;
    if (parts.token_url.empty()) parts.token_url = (*found)[3].text;
  }
  if (!parts.token_url.empty()) parts.claims.emplace("aud", parts.token_url);
  return parts;
}

Result<std::string> make_jwt(const SigningKey& key, JwtParts parts, Timestamp issued, Timestamp end) {
  Json header{{"alg", key.algorithm()}, {"typ", "JWT"}};
  if (!parts.key_id.empty()) header["kid"] = parts.key_id;
  parts.claims["iat"] = to_millis(issued) / 1000;
  parts.claims["exp"] = to_millis(end) / 1000;
  if (!parts.token_url.empty()) parts.claims.emplace("jti", random_hex(32));
  const std::string message = to_base64url(dump(header)) + "." + to_base64url(dump(parts.claims));
  return message + "." + to_base64url(TRY(key.sign(message)));
}

}  // namespace

const std::vector<std::string>& jwt_algorithms() {
  static const std::vector<std::string> names{"RS256", "RS384", "RS512", "PS256", "ES256", "ES384", "EdDSA"};
  return names;
}

Result<Grant> jwt_grant(const JwtAuth& settings, const TokenClient& client) {
  const JwtParts parts = TRY(jwt_parts(settings));
  const SigningKey key =
      TRY(SigningKey::read(parts.pem, TRY(settings.passphrase.reveal()), settings.algorithm));
  Grant grant{dump(Json::array({parts.token_url, parts.pem, parts.claims})),
              parts.token_url.empty() ? "" : parts.pem};
  grant.request = [=, lifetime = settings.lifetime](const std::string& /*refresh_token*/) -> Result<Tokens> {
    const Timestamp now = client.gate.clock().now();
    // A server whose clock is behind would take it for one from the future. Its limit is on exp - iat.
    const Timestamp issued =
        std::chrono::floor<std::chrono::seconds>(now - std::min<Duration>(lifetime / 5, 1min));
    const Timestamp end = std::chrono::floor<std::chrono::seconds>(issued + lifetime);
    Tokens own{TRY(make_jwt(key, parts, issued, end))};
    own.last(now, end - now);
    if (parts.token_url.empty()) return own;
    remember_secret(own.access, kRedacted, Secrecy::kCredential);
    http::Url form;
    form.add_parameter("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
    form.add_parameter("assertion", own.access);
    return request_tokens(client, parts.token_url, form);
  };
  return grant;
}

}  // namespace tarn::crawl
