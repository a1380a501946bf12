#include "source/database/url.h"

#include <algorithm>
#include <vector>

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

// Where ?NAME= stands. A password may have a bare ?, and in host:5432/db?user=me@example the @ is a
// parameter's.
std::size_t find_parameters(std::string_view url, std::size_t authority) {
  for (std::size_t at = authority; (at = url.find('?', at)) != std::string_view::npos; ++at) {
    const std::size_t equals = url.find_first_not_of("abcdefghijklmnopqrstuvwxyz_-", at + 1);
    if (equals == std::string_view::npos || equals == at + 1 || url[equals] != '=') continue;
    const std::string_view before = url.substr(authority, at - authority);
    if (before.contains('@') || before.contains('/') || !before.contains(':') ||
        std::ranges::all_of(before.substr(before.rfind(':') + 1), is_digit))
      return at;
  }
  return url.size();
}

// The same length, with nothing in a reference that could be taken for a part of the URL.
std::string mask_references(std::string text) {
  for (std::size_t at = 0; (at = text.find("${", at)) != std::string::npos;) {
    const std::size_t length = std::min(text.find('}', at), text.size()) - at;
    text.replace(at, length, length, 'X');
  }
  return text;
}

// A reference that is a password, or a part of one, stands for plain text.
Result<std::string> fill_in(const SecretText& url) {
  const std::string masked = mask_references(url.source);
  std::vector places{find_password(masked)};
  for (const std::string_view name : {"password=", "sslpassword="}) {
    for (const char mark : {'?', '&'}) {
      const std::size_t at = masked.find(mark + std::string(name), places[0].start + places[0].length);
      if (at == std::string::npos) continue;
      const std::size_t start = at + 1 + name.size();
      places.push_back({start, std::min(masked.find('&', start), masked.size()) - start});
    }
  }
  std::ranges::sort(places, {}, &PasswordPlace::start);

  const auto part = [&](std::size_t start, std::size_t length) {
    return SecretText{url.source.substr(start, length), url.folder};
  };
  std::string text;
  std::size_t done = 0;
  for (const auto [start, length] : places) {
    if (start < done) continue;
    text += TRY(part(done, start - done).reveal());
    text += TRY(part(start, length).reveal(percent_encode));
    done = start + length;
  }
  return text + TRY(part(done, std::string::npos).reveal());
}

}  // namespace

PasswordPlace find_password(std::string_view url) {
  const std::size_t scheme = url.find("://");
  if (scheme == std::string_view::npos) return {};
  const std::size_t at = url.rfind('@', find_parameters(url, scheme + 3));
  const std::size_t colon = url.find(':', scheme + 3);
  if (at == std::string_view::npos || colon > at) return {};
  return {colon + 1, at - colon - 1};
}

PasswordPlace find_written_password(std::string_view source) {
  return find_password(mask_references(std::string(source)));
}

Result<std::string> reveal_url(const SecretText& url) {
  std::string text = TRY(fill_in(url));
  if (const PasswordPlace place = find_password(text); place.length > 0) {
    remember_password(text.substr(place.start, place.length));
    text.replace(place.start, place.length, escape_delimiters(text.substr(place.start, place.length)));
    // Some hosts hand out users such as me@server.
    const std::size_t user = text.find("://") + 3;
    text.replace(user, place.start - user, replace_all(text.substr(user, place.start - user), "@", "%40"));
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
