#include "source/http/request_builder.h"

#include <algorithm>

#include "base/text.h"
#include "source/http/auth/credentials.h"

namespace tarn::crawl {
namespace {

Status add_body(const Template& text, const Variables& variables, http::Request& request) {
  if (!request.headers.find("Content-Type")) {
    const std::string_view source = trim(text.source().source);
    const bool looks_like_json =
        source.starts_with('[') || (source.starts_with('{') && !source.starts_with("{{"));
    request.headers.add("Content-Type",
                        looks_like_json ? "application/json" : "application/x-www-form-urlencoded");
  }
  const std::string type = ascii_lower(*request.headers.find("Content-Type"));
  Quoting place = Quoting::kText;
  if (type.contains("json") || type.contains("graphql")) place = Quoting::kJsonString;
  if (type.contains("xml")) place = Quoting::kXml;
  if (type.contains("urlencoded")) place = Quoting::kForm;
  request.body = TRY(text.render(variables, place));
  return {};
}

// The cursor alone is left out while there is none.
bool is_sent(const Template& value, const Variables& variables) {
  return value.sole_variable() != kCursorVariable || value.render_json(variables) != "null";
}

Status add_body(const TemplateTree& tree, const Variables& variables, http::Request& request) {
  if (!request.headers.find("Content-Type")) request.headers.add("Content-Type", "application/json");
  if (!request.headers.find("Content-Type")->contains("urlencoded")) {
    request.body = TRY(tree.render_json(variables));
    return {};
  }
  TemplateTree form = tree;
  std::erase_if(form.children, [&](const TemplateTree& field) { return !is_sent(field.text, variables); });
  request.body = TRY(form.render_form(variables));
  return {};
}

Status add_body(const decltype(RequestTemplate::body)& body, const Variables& variables,
                http::Request& request) {
  if (const auto* tree = std::get_if<TemplateTree>(&body)) TRY(add_body(*tree, variables, request));
  if (const auto* text = std::get_if<Template>(&body)) TRY(add_body(*text, variables, request));
  if (!request.body && request.method != "GET") request.body = "";
  return {};
}

Status add_parameters_and_headers(const RequestTemplate& asked, const Variables& variables,
                                  http::Request& request) {
  for (const auto& [name, value] : asked.parameters) {
    if (is_sent(value, variables)) request.url.add_parameter(name, TRY(value.render(variables)));
  }
  for (const auto& [name, value] : asked.headers) {
    if (is_sent(value, variables)) request.headers.add(name, TRY(value.render(variables)));
  }
  return {};
}

// A stored link names the secrets that it repeated. Only those of the source's own requests are put back, and
// only if the link then leads to the origin that was sent them before.
Result<http::Url> restore_link(const HttpSettings& source, const Variables& variables, const http::Url& base,
                               const std::string& link, const std::string& home) {
  const std::size_t query = std::min(link.find('?'), link.size());
  std::string before = link.substr(0, query);
  std::string after = link.substr(query);
  for (const Template* text : source.templates()) {
    for (const auto& [label, value] : TRY(text->source().secrets())) {
      before = replace_all(std::move(before), label, value);
      after = replace_all(std::move(after), label, percent_encode(value));
    }
  }
  for (const auto& [name, value] : variables.item ? *variables.item : Item()) {
    before = replace_all(std::move(before), item_secret_label(name), percent_encode(value.text));
    after = replace_all(std::move(after), item_secret_label(name), percent_encode(value.text));
  }
  auto restored = base.resolve(before + after);
  if (!restored || restored->origin() != home) return base.resolve(link);
  // A credential that was typed into the file has no name, and is found by its parameter's.
  for (const auto& [name, value] : source.parameters) {
    if (restored->query.contains(fmt::format("{}={}", percent_encode(name), kRedacted))) {
      restored->set_parameter(name, TRY(value.render(variables)));
    }
  }
  for (const auto& [name, value] : credentials_in_url(source)) {
    restored->query = replace_all(std::move(restored->query), fmt::format("{}={}", name, kRedacted),
                                  fmt::format("{}={}", name, value.source));
  }
  return restored;
}

// A later page of a job's file may repeat what was hidden of the link to its first.
void restore_signatures(const http::Url& first, http::Url& next) {
  if (first.origin() != next.origin()) return;
  next.path = replace_all(std::move(next.path), kHiddenPath, keyed_path(first.path));
  std::string query = "&" + next.query;
  for (const std::string_view pair : split(first.query, '&')) {
    query = replace_all(std::move(query), fmt::format("&{}={}", pair.substr(0, pair.find('=')), kRedacted),
                        fmt::format("&{}", pair));
  }
  next.query = query.substr(1);
}

}  // namespace

Status PageRequest::redirect(const http::Url& url) {
  request.url = url;
  if (is_home()) return {};
  request.url = TRY(http::Url::parse(url.origin() + redact(url.target(), Secrecy::kCredential)));
  http::Headers harmless;
  for (const char* name : {"Accept", "Content-Type", "User-Agent"}) {
    if (const auto value = request.headers.find(name)) harmless.add(name, *value);
  }
  request.headers = std::move(harmless);
  request.transport.identity.reset();
  if (request.body && redact(*request.body) != *request.body) {
    return fail(
        "{} sends the request on to {}, but its body holds a secret; if that is right, put the new address "
        "in source.http.url",
        home, url.origin());
  }
  return {};
}

Result<std::string> link_position(const HttpSettings& source, const Variables& variables,
                                  const http::Url& asked, const std::string& final_url,
                                  const std::string& link) {
  const std::string home = TRY(build_request(source, {variables})).home;
  const http::Url base =
      final_url.empty() ? asked : TRY(restore_link(source, variables, asked, final_url, home));
  const http::Url next = TRY(restore_link(source, variables, base, link, home));
  // The home origin is left out, as part of it may be a secret.
  return next.origin() == home && !next.path.starts_with("//")
             ? redact_link(next.target())
             : next.origin() + redact(next.target(), Secrecy::kCredential);
}

Result<http::Request> render_request(const RequestTemplate& asked, const Variables& variables) {
  http::Request request{asked.method, TRY(http::Url::parse(TRY(asked.url.render(variables, Quoting::kUrl))))};
  TRY(add_parameters_and_headers(asked, variables, request));
  TRY(add_body(asked.body, variables, request));
  return request;
}

decode::FieldValue value_at(const Place& place, const http::Headers& headers, std::string_view body) {
  if (place.is_in_body())
    return decode::pick(body, {&place.path, 1}).value_or(std::vector<decode::FieldValue>(1))[0];
  const auto value = headers.find(place.header);
  return value ? decode::FieldValue{decode::FieldValue::Kind::kString, *value} : decode::FieldValue();
}

Result<PageRequest> build_request(const HttpSettings& source, const PageAddress& address) {
  const Variables& variables = address.variables;
  const Paging& paging = source.paging;
  const RequestTemplate& asked = address.request ? *address.request : source;
  const bool has_own_url = !address.is_first && paging.url;
  const bool is_link = !address.link.empty() && !has_own_url;
  const Template& usual_url = is_link ? source.url : asked.url;
  http::Request request{
      asked.method,
      TRY(http::Url::parse(TRY((has_own_url ? *paging.url : usual_url).render(variables, Quoting::kUrl))))};
  request.transport = TRY(source.current_transport());
  const std::string home = request.url.origin();
  if (is_link) request.url = TRY(restore_link(source, variables, request.url, address.link, home));
  TRY(add_parameters_and_headers(asked, variables, request));
  for (const auto& [name, value] : address.request ? source.headers : std::vector<NamedTemplate>()) {
    const bool is_of_submit =
        std::ranges::contains(std::array{"content-type", "idempotency-key"}, ascii_lower(name));
    if (!is_of_submit && !request.headers.find(name)) request.headers.add(name, TRY(value.render(variables)));
  }
  if (!address.idempotency_key.empty() && !request.headers.find("Idempotency-Key"))
    request.headers.add("Idempotency-Key", address.idempotency_key);

  auto body = asked.body;
  auto* tree = std::get_if<TemplateTree>(&body);
  const auto put = [&](const Parameter& parameter, const decode::FieldValue& value) {
    if (!value.has_value()) return;
    if (parameter.in_header) return request.headers.set(parameter.name, value.text);
    if (parameter.in_body && tree) return tree->set(decode::parse_path(parameter.name), value.json());
    request.url.set_parameter(parameter.name, value.text);
  };
  if (source.incremental && source.incremental->parameter && !address.request &&
      (address.is_first ||
       !std::ranges::contains(paging.first_page_only, source.incremental->parameter->name)))
    put(*source.incremental->parameter, variables.cursor.value);
  for (const std::string& name : address.is_first ? std::vector<std::string>() : paging.first_page_only) {
    request.url.remove_parameter(name);
    if (tree) tree->extract(decode::parse_path(name));
  }
  if (!paging.follows_links()) put(paging.parameter, address.position);
  TRY(add_body(body, variables, request));

  PageRequest built{std::move(request), home};
  if (paging.follows_links() && address.position.has_value()) {
    http::Url next = TRY(restore_link(source, variables, built.request.url, address.position.text, home));
    if (address.request) restore_signatures(built.request.url, next);
    TRY(built.redirect(next));
  } else if (is_link) {
    TRY(built.redirect(http::Url(built.request.url)));
  }
  return built;
}

}  // namespace tarn::crawl
