#include "base/secret.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <sstream>

#include "base/env_file.h"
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

// What stands between ${ and }.
struct Reference {
  std::string_view name;
  std::optional<std::string_view> otherwise;  // after `:-`

  bool is_file() const { return name.starts_with("file:") && !otherwise; }
  std::string label() const { return fmt::format("${{{}}}", name); }
};

std::optional<std::string> read_file(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) return std::nullopt;
  std::ostringstream content;
  content << file.rdbuf();
  return std::move(content).str();
}

Result<std::optional<std::string>> read_variable(const std::string& name, const std::string& folder) {
  if (const char* value = std::getenv(name.c_str())) return value;
  const auto values = parse_env_file(read_file(std::filesystem::path(folder) / kEnvFile).value_or(""));
  if (!values) return fail(ErrorKind::kUsage, "{}:{}", kEnvFile, values.error().message);
  return values->contains(name) ? std::optional(values->at(name)) : std::nullopt;
}

// None where the reference's default applies.
Result<std::optional<std::string>> read_reference(const Reference& reference, const std::string& folder) {
  const std::string name(reference.name);
  if (reference.is_file()) {
    const auto path = std::filesystem::path(folder) / name.substr(5);
    const auto content = read_file(path);
    if (!content)
      return fail(ErrorKind::kUsage, "cannot read ${{{}}}: create the file {}", name, path.string());
    return std::string(trim(*content));
  }
  auto value = TRY(read_variable(name, folder));
  if (reference.otherwise) return value.value_or("").empty() ? std::nullopt : value;
  if (value) return value;
  return fail(ErrorKind::kUsage,
              "the environment variable {0} is not set; run `export {0}=...`, or add it to {1}", name,
              kEnvFile);
}

// Calls `resolve` for each reference, and puts its result in the reference's place.
template <typename Resolve>
Result<std::string> substitute(std::string_view text, Resolve resolve) {
  std::string out;
  for (std::size_t start = 0; (start = text.find("${")) != std::string_view::npos;) {
    out += text.substr(0, start);
    const bool escaped = start > 0 && text[start - 1] == '$';
    text.remove_prefix(start + 2);
    if (escaped) {
      out += '{';
      continue;
    }
    const std::string_view inside = text.substr(0, text.find('}'));
    Reference reference{inside};
    if (const std::size_t mark = inside.find(":-"); mark != std::string_view::npos && !reference.is_file())
      reference = {inside.substr(0, mark), inside.substr(mark + 2)};
    if (inside.size() == text.size() || (!reference.is_file() && !is_variable_name(reference.name)) ||
        reference.otherwise.value_or("").contains('{')) {
      return fail(
          ErrorKind::kUsage,
          "write a secret as ${{NAME}}, ${{NAME:-default}} or ${{file:PATH}}, and a literal ${{ as $${{");
    }
    out += TRY(resolve(reference));
    text.remove_prefix(inside.size() + 1);
  }
  return out.append(text);
}

}  // namespace

SecretText SecretText::literal(std::string text) { return {replace_all(std::move(text), "${", "$${")}; }

Status SecretText::check() const {
  TRY(substitute(source, [](const Reference&) -> Result<std::string> { return ""; }));
  return {};
}

bool SecretText::has_references() const { return replace_all(source, "$${", "").contains("${"); }

Result<std::map<std::string, std::string>> SecretText::secrets() const {
  std::map<std::string, std::string> values;
  TRY(substitute(source, [&](const Reference& reference) -> Result<std::string> {
    return values[reference.label()] =
               TRY(read_reference(reference, folder)).value_or(std::string(reference.otherwise.value_or("")));
  }));
  return values;
}

Result<std::string> SecretText::reveal(std::string (*escape)(std::string_view)) const {
  // A credential that was typed into the file is as secret as one that was not.
  if (secrecy != Secrecy::kSetting && !has_references()) remember_secret(source, kRedacted, secrecy);
  return substitute(source, [&](const Reference& reference) -> Result<std::string> {
    const auto found = TRY(read_reference(reference, folder));
    const std::string value = found.value_or(std::string(reference.otherwise.value_or("")));
    const Secrecy level = secrecy == Secrecy::kSetting ? secrecy_by_name(reference.name) : secrecy;
    // A default is no more secret than the file that it stands in.
    if (found || level != Secrecy::kSetting) remember_secret(value, reference.label(), level);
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
