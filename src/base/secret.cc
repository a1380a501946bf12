#include "base/secret.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <sstream>

#include "base/secret_set.h"
#include "base/text.h"

namespace tarn {
namespace {

struct Registry {
  std::shared_mutex mutex;
  SecretSet secrets;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

std::string redact_known(std::string text, Secrecy at_least, bool with_short) {
  if (const SecretSet* scoped = SecretScope::current())
    text = scoped->redact(std::move(text), at_least, with_short);
  const std::shared_lock lock(registry().mutex);
  return registry().secrets.redact(std::move(text), at_least, with_short);
}

Result<std::string> read_reference(std::string_view name, const std::string& folder) {
  if (name.starts_with("file:")) {
    const auto path = std::filesystem::path(folder) / name.substr(5);
    std::ifstream file(path);
    if (!file) return fail(ErrorKind::kUsage, "cannot read ${{{}}}: create the file {}", name, path.string());
    std::ostringstream content;
    content << file.rdbuf();
    return std::string(trim(content.view()));
  }
  const char* value = std::getenv(std::string(name).c_str());
  if (!value) {
    return fail(ErrorKind::kUsage, "the environment variable {0} is not set; run `export {0}=...`", name);
  }
  return value;
}

// Calls `resolve` for the name inside each reference, and puts its result in the reference's place.
template <typename Resolve>
Result<std::string> substitute(std::string_view text, Resolve resolve) {
  constexpr std::string_view kNameCharacters =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
  std::string out;
  for (std::size_t start = 0; (start = text.find("${")) != std::string_view::npos;) {
    out += text.substr(0, start);
    const bool escaped = start > 0 && text[start - 1] == '$';
    text.remove_prefix(start + 2);
    if (escaped) {
      out += '{';
      continue;
    }
    const std::string_view name = text.substr(0, text.find('}'));
    if (name.empty() || name.size() == text.size() ||
        (!name.starts_with("file:") && name.find_first_not_of(kNameCharacters) != std::string_view::npos)) {
      return fail(ErrorKind::kUsage,
                  "write a secret as ${{NAME}} or ${{file:PATH}}, and a literal ${{ as $${{");
    }
    out += TRY(resolve(name));
    text.remove_prefix(name.size() + 1);
  }
  return out.append(text);
}

}  // namespace

SecretText SecretText::literal(std::string text) { return {replace_all(std::move(text), "${", "$${")}; }

Status SecretText::check() const {
  TRY(substitute(source, [](std::string_view) -> Result<std::string> { return ""; }));
  return {};
}

bool SecretText::has_references() const { return replace_all(source, "$${", "").contains("${"); }

Result<std::map<std::string, std::string>> SecretText::secrets() const {
  std::map<std::string, std::string> values;
  TRY(substitute(source, [&](std::string_view name) -> Result<std::string> {
    return values[fmt::format("${{{}}}", name)] = TRY(read_reference(name, folder));
  }));
  return values;
}

Result<std::string> SecretText::reveal(std::string (*escape)(std::string_view)) const {
  // A credential that was typed into the file is as secret as one that was not.
  if (secrecy != Secrecy::kSetting && !has_references()) remember_secret(source, kRedacted, secrecy);
  return substitute(source, [&](std::string_view name) -> Result<std::string> {
    const std::string value = TRY(read_reference(name, folder));
    remember_secret(value, fmt::format("${{{}}}", name),
                    secrecy == Secrecy::kSetting ? secrecy_by_name(name) : secrecy);
    return escape ? escape(value) : value;
  });
}

Secrecy secrecy_by_name(std::string_view name) {
  // Only the last word counts, so TOKEN_URL and KEYWORD are settings.
  std::string lower = ascii_lower(name.starts_with("file:") ? name.substr(0, name.rfind('.')) : name);
  lower.erase(lower.find_last_not_of("0123456789_") + 1);
  constexpr std::array kEndings{"key",           "token",     "secret",      "password", "passwd", "auth",
                                "authorization", "signature", "credentials", "cookie",   "appid",  "app_id"};
  constexpr std::array kHarmless{"sort",  "order", "partition", "primary", "project", "issue",
                                 "space", "page",  "next",      "cursor",  "start"};
  const bool matches =
      std::ranges::any_of(kEndings, [&](const char* ending) { return lower.ends_with(ending); }) &&
      std::ranges::none_of(kHarmless, [&](const char* start) { return lower.starts_with(start); });
  return matches ? Secrecy::kCredential : Secrecy::kSetting;
}

void remember_secret(std::string_view value, std::string_view label, Secrecy secrecy) {
  const std::scoped_lock lock(registry().mutex);
  registry().secrets.add(value, label, secrecy);
}

std::string redact(std::string text, Secrecy at_least) {
  return redact_known(std::move(text), at_least, true);
}

bool knows_credentials() {
  const std::shared_lock lock(registry().mutex);
  return registry().secrets.has_credential() ||
         (SecretScope::current() && SecretScope::current()->has_credential());
}

std::string redact_link(std::string_view link) {
  std::string safe = redact_known(std::string(link), Secrecy::kSetting, false);
  const std::size_t query = safe.find('?');
  if (query == std::string::npos) return safe;
  std::vector<std::string> pairs;
  for (const std::string_view pair : split(std::string_view(safe).substr(query + 1), '&')) {
    const std::string_view name = pair.substr(0, pair.find('='));
    const std::string value(pair.substr(name.size()));
    pairs.push_back(std::string(name) +
                    (secrecy_by_name(name) == Secrecy::kCredential ? redact(value) : value));
  }
  return safe.substr(0, query + 1) + join(pairs, "&");
}

}  // namespace tarn
