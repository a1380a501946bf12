#include "base/secret_set.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>
#include <set>
#include <utility>

#include "base/text.h"

namespace tarn {
namespace {

// Shorter values would match by chance: in a message, and in an API's data.
constexpr std::size_t kMinSettingLength = 4;
constexpr std::size_t kMinCredentialLength = 8;

thread_local const SecretSet* scoped_secrets = nullptr;

// As a word of its own. One character is too common even as that, and must stand where a value would.
bool stands_alone(std::string_view text, std::size_t at, std::size_t size) {
  const auto is_in_word = [&](std::size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  if (is_in_word(at + size)) return false;
  if (size == 1) return at > 0 && std::string_view("=\"'").contains(text[at - 1]);
  return at == 0 || !is_in_word(at - 1) || (at >= 3 && text[at - 3] == '%');
}

std::string replace_words(std::string text, std::string_view word, std::string_view label) {
  for (std::size_t at = 0; (at = text.find(word, at)) != std::string::npos;) {
    const bool is_secret = stands_alone(text, at, word.size());
    if (is_secret) text.replace(at, word.size(), label);
    at += is_secret ? label.size() : 1;
  }
  return text;
}

}  // namespace

bool SecretSet::has_credential() const {
  return std::ranges::contains(std::views::values(spellings_), Secrecy::kCredential, &Entry::secrecy);
}

void SecretSet::add(std::string_view value, std::string_view label, Secrecy secrecy) {
  if (value.empty() || (value.size() < kMinSettingLength && secrecy == Secrecy::kSetting)) return;
  // A server that repeats the value of an Authorization header may leave its scheme out.
  const std::size_t space = value.find(' ');
  if (secrecy != Secrecy::kSetting && space != std::string_view::npos &&
      std::ranges::contains(std::array{"bearer", "basic", "token"}, ascii_lower(value.substr(0, space)))) {
    add(trim(value.substr(space)), kRedacted, secrecy);
  }
  if (value.size() < kMinCredentialLength) secrecy = Secrecy::kSetting;
  // A server may escape again what it was sent escaped.
  std::set<std::string> spellings{std::string(value)};
  for (int round = 0; round < 2; ++round) {
    for (const std::string& plain : std::set(spellings)) {
      const std::string quoted = json_string(plain);
      const std::string in_json = quoted.substr(1, quoted.size() - 2);
      const std::string as_python_shows_it = replace_all(replace_all(plain, "\\", "\\\\"), "'", "\\'");
      const std::string in_url = percent_encode(plain);
      spellings.insert({in_json, replace_all(in_json, "/", "\\/"), in_url, replace_all(in_url, "%20", "+"),
                        replace_all(in_url, "%2F", "/"), as_python_shows_it});
    }
  }
  for (const std::string& spelling : spellings) {
    Entry& known = spellings_.try_emplace(spelling, std::string(label), secrecy).first->second;
    known.secrecy = std::max(known.secrecy, secrecy);
  }
}

std::string SecretSet::redact(std::string text, Secrecy at_least, bool with_short) const {
  for (const auto& [spelling, known] : spellings_) {
    // One that has no name could not be put back.
    const bool is_short =
        spelling.size() < (known.label == kRedacted ? kMinCredentialLength : kMinSettingLength);
    if (known.secrecy < at_least || (is_short && !with_short)) continue;
    text = spelling.size() < kMinSettingLength ? replace_words(std::move(text), spelling, known.label)
                                               : replace_all(std::move(text), spelling, known.label);
  }
  return text;
}

SecretScope::SecretScope(const SecretSet* secrets) : outer_(std::exchange(scoped_secrets, secrets)) {}
SecretScope::~SecretScope() { scoped_secrets = outer_; }
const SecretSet* SecretScope::current() { return scoped_secrets; }

}  // namespace tarn
