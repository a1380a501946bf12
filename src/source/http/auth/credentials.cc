#include "source/http/auth/credentials.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace tarn::crawl {
namespace {

using Sign = CredentialSign;

struct ItemCredentials {
  void add(const Template& text, std::string_view field, bool is_header = false) {
    const std::vector<std::string> names = text.variable_names();
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!source.is_of_item(names[i])) continue;
      // A value's own name says less than the one that it is sent under: `/issues/{{ issue.key }}` is data.
      const std::string own_name = decode::parse_path(names[i]).back();
      const Sign own = credential_sign(own_name, false);
      const Sign sign = std::max({credential_sign(field, is_header),
                                  credential_sign(name_at_end(text.text_before(i)), is_header),
                                  own == Sign::kSure || is_header ? own : Sign::kNone,
                                  is_header && own_name == "token" ? Sign::kLikely : Sign::kNone});
      if (sign != Sign::kNone) found[names[i]] = std::max(found[names[i]], sign);
    }
  }

  void add(const RequestTemplate& request) {
    add(request.url, "");
    for (const auto& [name, value] : request.parameters) add(value, name);
    for (const auto& [name, value] : request.headers) add(value, name, true);
    if (const auto* text = std::get_if<Template>(&request.body)) add(*text, "");
    if (const auto* tree = std::get_if<TemplateTree>(&request.body)) add(*tree);
  }

  void add(const TemplateTree& tree) {
    if (tree.kind == TemplateTree::Kind::kTemplate) add(tree.text, tree.key);
    for (const TemplateTree& child : tree.children) add(child);
  }

  const HttpSettings& source;
  std::map<std::string, Sign> found;
};

}  // namespace

std::map<std::string, CredentialSign> credentials_in_item(const HttpSettings& source) {
  ItemCredentials all{source};
  all.add(source);
  if (source.paging.url) all.add(*source.paging.url, "");
  if (source.job) all.add(source.job->download);
  if (source.job && source.job->poll) all.add(*source.job->poll);
  return std::move(all.found);
}

void hide_signatures(std::string_view text) {
  constexpr std::size_t kMinLength = 16;
  const std::string plain = replace_all(replace_all(std::string(text), "\\u0026", "&"), "\\/", "/");
  for (const std::string_view part : split(plain, '"')) {
    if (!part.contains('?') || !(part.starts_with("http") || part.starts_with('/'))) continue;
    for (const std::string_view pair : split(part.substr(part.find('?') + 1), '&')) {
      const std::string_view name = pair.substr(0, pair.find('='));
      const std::string_view value = pair.substr(pair.find('=') + 1);
      if (value.size() < kMinLength && name != "sig" && secrecy_by_name(name) != Secrecy::kCredential)
        continue;
      remember_secret(value, kRedacted, Secrecy::kBackendKey);
      remember_secret(percent_decode(value), kRedacted, Secrecy::kBackendKey);  // as a refusal repeats it
    }
  }
}

std::string_view keyed_path(std::string_view link) {
  constexpr std::size_t kMinLength = 16;
  std::string_view path = link.substr(0, link.find_first_of("?#"));
  if (const std::size_t host = path.find("://"); host != std::string_view::npos)
    path.remove_prefix(std::min(path.find('/', host + 3), path.size()));
  while (!path.empty() && path.size() - (path.rfind('/') + 1) < kMinLength)
    path = path.substr(0, path.contains('/') ? path.rfind('/') : 0);
  return path;
}

void hide_keyed_path(std::string_view link) {
  const std::string_view path = keyed_path(link);
  remember_secret(path, path.starts_with('/') ? kHiddenPath : kRedacted, Secrecy::kBackendKey);
}

std::string item_secret_label(const std::string& name) { return "${" + name + "}"; }

std::vector<std::pair<std::string, SecretText>> credentials_in_url(const HttpSettings& source) {
  constexpr std::size_t kMinKeyLength = 16;
  const SecretText& url = source.url.source();
  std::vector<std::pair<std::string, SecretText>> all;
  if (!url.source.contains('?')) return all;
  for (const std::string_view pair :
       split(std::string_view(url.source).substr(url.source.find('?') + 1), '&')) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos || pair.contains("{{")) continue;
    const std::string_view name = pair.substr(0, equals);
    const SecretText value{std::string(pair.substr(equals + 1)), url.folder};
    if (const Sign sign = credential_sign(name, false); sign == Sign::kSure) {
      all.emplace_back(name, value).second.secrecy = Secrecy::kCredential;
    } else if (sign == Sign::kMaybe && value.source.size() >= kMinKeyLength) {
      all.emplace_back(name, value).second.secrecy = Secrecy::kBackendKey;  // which leaves pages as they are
    }
  }
  return all;
}

}  // namespace tarn::crawl
