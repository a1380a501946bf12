#include "source/http/settings.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "base/text.h"
#include "source/http/auth/credentials.h"
#include "storage/local_store.h"

namespace tarn::crawl {

namespace {

Result<std::string> read_pem(const SecretText& text, std::string_view key) {
  const std::string value = TRY(text.reveal());
  if (value.empty() || value.contains("-----BEGIN")) return replace_all(value, "\\n", "\n");
  auto content = make_local_store()->get(file_uri(std::filesystem::path(text.folder) / value));
  if (!content) return fail(ErrorKind::kUsage, "source.http.{}: {}", key, content.error().message);
  return content;
}

}  // namespace

Result<http::Transport> HttpSettings::current_transport() const {
  http::Transport current = transport;
  current.proxy = TRY(proxy.reveal());
  if (!identity) return current;
  current.identity.emplace();
  current.identity->certificate = TRY(read_pem(identity->certificate, "client_cert"));
  current.identity->key = TRY(read_pem(identity->key, "client_key"));
  current.identity->password = TRY(identity->password.reveal());
  return current;
}

Status HttpSettings::check_secrets() const {
  std::vector<SecretText> texts{proxy};
  for (const Template* one : templates()) texts.push_back(one->source());
  texts.append_range(std::views::values(credentials_in_url(*this)));
  texts.append_range(auth.secrets());
  for (const SecretText& text : texts) TRY(text.reveal());
  TRY(current_transport());
  return {};
}

std::vector<const Template*> RequestTemplate::own_templates() const {
  std::vector<const Template*> all{&url};
  for (const auto* group : {&parameters, &headers}) {
    for (const NamedTemplate& one : *group) all.push_back(&one.value);
  }
  if (const auto* text = std::get_if<Template>(&body)) all.push_back(text);
  if (const auto* tree = std::get_if<TemplateTree>(&body)) tree->collect_templates(all);
  return all;
}

std::vector<const Template*> HttpSettings::templates() const {
  std::vector<const Template*> all = own_templates();
  if (paging.stop_at) all.push_back(&paging.stop_at->value);
  if (paging.url) all.push_back(&*paging.url);
  if (job) all.append_range(job->download.own_templates());
  if (job && job->poll) all.append_range(job->poll->own_templates());
  return all;
}

bool HttpSettings::is_of_item(const std::string& variable) const {
  return for_each && variable.substr(0, variable.find('.')) == for_each->name;
}

bool HttpSettings::uses(std::string_view variable) const {
  return std::ranges::any_of(templates(), [&](const Template* one) {
    return std::ranges::contains(one->variable_names(), variable);
  });
}

}  // namespace tarn::crawl
