#include "config/credential_names.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace tarn {

std::string_view name_at_end(std::string_view text) {
  const std::size_t end = text.find_last_not_of("=:> \"'") + 1;
  if (text.find_first_of("=:>", end) == std::string_view::npos) return {};
  text = text.substr(0, end);
  return text.substr(text.find_last_of("?&;,{(< \n\"'") + 1);
}

CredentialSign credential_sign(std::string_view name, bool is_header) {
  std::string letters = ascii_lower(name);
  if (is_header && letters.starts_with("x-")) letters.erase(0, 2);
  const bool is_named_so =
      secrecy_by_name(letters) == Secrecy::kCredential && !letters.contains("idempotency");
  std::erase_if(letters, [](char c) { return c < 'a' || c > 'z'; });
  const auto ends_with = [&](const char* ending) { return letters.ends_with(ending); };
  if (!is_named_so && !std::ranges::any_of(std::array{"session", "sessionid", "jwt"}, ends_with))
    return CredentialSign::kNone;

  constexpr std::array kSureEndings{
      "password",    "passwd",       "secret",        "authorization",  "cookie",      "credentials",
      "jwt",         "apikey",       "apitoken",      "accesskey",      "accesstoken", "authkey",
      "authtoken",   "secretkey",    "privatekey",    "privatetoken",   "sessionkey",  "sessiontoken",
      "bearertoken", "refreshtoken", "securitytoken", "subscriptionkey"};
  if (std::ranges::any_of(kSureEndings, ends_with)) return CredentialSign::kSure;
  return is_header ? CredentialSign::kLikely : CredentialSign::kMaybe;
}

Secrecy secrecy_of_value(std::string_view key, std::string_view value, bool is_header) {
  const CredentialSign sign = credential_sign(key, is_header);
  const bool is_named_so = sign >= CredentialSign::kLikely || secrecy_by_name(key) == Secrecy::kCredential;
  const bool may_be_credential =
      value.contains("${") ||
      (!value.contains("{{") && (sign == CredentialSign::kSure || std::ranges::any_of(value, is_digit)));
  return is_named_so && may_be_credential ? Secrecy::kCredential : Secrecy::kSetting;
}

bool overlaps(const std::string& name, const std::string& other) {
  return (name + ".").starts_with(other + ".") || other.starts_with(name + ".");
}

}  // namespace tarn
