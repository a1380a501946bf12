#include "source/database/url.h"

#include "base/text.h"

namespace tarn::database {
namespace {

void remember_password(std::string_view escaped) {
  const std::string password = percent_decode(escaped);
  if (redact(password) == password) remember_secret(password, kRedacted, Secrecy::kCredential);
  if (redact(std::string(escaped)) == escaped) remember_secret(escaped, kRedacted, Secrecy::kCredential);
}

// It leaves the escapes that are there.
std::string escape_delimiters(std::string_view password) {
  std::string escaped;
  for (std::size_t i = 0; i < password.size(); ++i) {
    const std::string_view next = password.substr(i, 3);
    escaped += password[i] == '%' && percent_decode(next) != next ? "%" : percent_encode(next.substr(0, 1));
  }
  return escaped;
}

}  // namespace

PasswordPlace find_password(std::string_view url) {
  const std::size_t scheme = url.find("://");
  if (scheme == std::string_view::npos) return {};
  const std::size_t first_at = url.find('@', scheme);
  const std::size_t colon = url.find(':', scheme + 3);
  if (first_at == std::string_view::npos || colon > first_at) return {};
  // In host:5432/db?user=me@example, the @ belongs to a parameter.
  const std::string_view before = url.substr(0, first_at);
  const std::size_t slash = before.find('/', scheme + 3);
  if (slash != std::string_view::npos && before.find('=', before.find('?', slash)) != std::string_view::npos)
    return {};
  return {colon + 1, url.rfind('@', url.find('?', url.find('/', first_at))) - colon - 1};
}

Result<std::string> reveal_url(const SecretText& url) {
  const auto part = [&](std::size_t start, std::size_t length) {
    return SecretText{url.source.substr(start, length), url.folder};
  };
  // A reference that is the password, or a part of it, stands for plain text.
  PasswordPlace place = find_password(url.source);
  if (!part(0, place.start).check()) place = {};  // that colon is within a reference
  std::string text = TRY(part(0, place.start).reveal());
  text += TRY(part(place.start, place.length).reveal(percent_encode));
  text += TRY(part(place.start + place.length, std::string::npos).reveal());

  place = find_password(text);
  if (place.length > 0) {
    remember_password(text.substr(place.start, place.length));
    text.replace(place.start, place.length, escape_delimiters(text.substr(place.start, place.length)));
  }
  for (const std::string_view parameter :
       split(std::string_view(text).substr(std::min(text.find('?'), text.size())), '&')) {
    const std::size_t equals = parameter.find('=');
    if (equals != std::string_view::npos &&
        secrecy_by_name(parameter.substr(0, equals)) == Secrecy::kCredential &&
        !parameter.substr(0, equals).ends_with("key")) {
      remember_password(parameter.substr(equals + 1));
    }
  }
  return text;
}

}  // namespace tarn::database
