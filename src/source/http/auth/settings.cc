#include "source/http/auth/settings.h"

#include <array>
#include <ranges>

namespace tarn::crawl {

std::vector<SecretText> Auth::secrets() const {
  std::vector<SecretText> texts;
  std::vector<const Template*> templates;
  if (const auto* key = std::get_if<KeyAuth>(this)) texts = {key->value};
  if (const auto* basic = std::get_if<BasicAuth>(this)) texts = {basic->username, basic->password};
  if (const auto* signer = std::get_if<HmacAuth>(this)) texts = {signer->secret};
  if (const auto* oauth = std::get_if<OAuth2>(this)) {
    texts = {oauth->token_url, oauth->client_id, oauth->client_secret,
             oauth->refresh_token.value_or(SecretText())};
    texts.append_range(std::views::values(oauth->parameters));
  }
  if (const auto* jwt = std::get_if<JwtAuth>(this)) {
    texts = {jwt->key, jwt->passphrase, jwt->key_id, jwt->token_url};
    jwt->claims.collect_templates(templates);
  }
  if (const auto* aws = std::get_if<AwsAuth>(this)) {
    texts = {aws->service, aws->region};
    if (aws->keys)
      texts.append_range(std::array{aws->keys->access_key, aws->keys->secret_key, aws->keys->session_token});
  }
  if (const auto* login = std::get_if<LoginAuth>(this)) {
    texts = login->own_auth->secrets();
    templates = login->request.own_templates();
  }
  texts.append_range(std::views::transform(templates, &Template::source));
  return texts;
}

}  // namespace tarn::crawl
