#include "source/http/request_file.h"

#include <algorithm>
#include <array>
#include <ranges>
#include "base/text.h"
#include "config/credential_names.h"
#include "config/values.h"
#include "http/url.h"

namespace tarn::crawl {

RequestReader RequestReader::with_outside(const std::string& variable) const {
  RequestReader wider = *this;
  wider.variables.push_back(variable);
  wider.outside.push_back(variable);
  return wider;
}

Result<Template> RequestReader::text(const YamlNode& node, bool is_header) const {
  return read_template(node, has_schedule, variables,
                       secrecy_of_value(node.key(), TRY(node.text()), is_header));
}

Result<Template> RequestReader::url(const YamlNode& node) const {
  Template read = TRY(text(node));
  const std::string& written = read.source().source;
  const std::string fixed = written.substr(0, written.find("{{"));
  if (fixed == written && !written.contains("${")) TRY(node.here(http::Url::parse(written)));
  if (const std::string lower = ascii_lower(written);
      !written.starts_with("${") && !lower.starts_with("http://") && !lower.starts_with("https://")) {
    return node.error("a URL starts with http:// or https://");
  }
  // Otherwise somebody else's data would choose the host that is sent the credentials.
  std::string before;
  for (const auto& [i, name] : std::views::enumerate(read.variable_names())) {
    before += read.text_before(i);
    if (before.find_first_of("/?", before.contains("://") ? before.find("://") + 3 : 0) != std::string::npos)
      break;
    if (std::ranges::contains(outside, decode::parse_path(name)[0]))
      return node.error(
          "the host cannot come from another pipeline's records, or from an answer; write it out");
  }
  return read;
}

Result<RequestTemplate> RequestReader::request(const YamlNode& node, bool may_be_link) const {
  RequestTemplate read;
  const YamlNode address = node.is_scalar() ? node : node["url"];
  read.url = TRY(text(address));
  if (!may_be_link || read.url.sole_variable().empty()) TRY(url(address));
  for (const YamlNode& parameter : TRY(node["params"].entries())) {
    if (!parameter) return parameter.error("this has no value; write \"\" to send an empty one");
    for (const YamlNode& value : parameter.items())
      read.parameters.push_back({parameter.key(), TRY(text(value))});
  }
  for (const YamlNode& header : TRY(node["headers"].entries())) {
    read.headers.push_back({TRY(read_header_name(header, header.key())), TRY(text(header, true))});
  }
  const YamlNode body = node["body"];
  if (body.is_scalar()) {
    read.body = TRY(text(body));
  } else if (body) {
    read.body = TRY(TemplateTree::read(body, [this](const YamlNode& value) { return text(value); }));
  }
  read.method = body ? "POST" : "GET";
  if (const auto method = node["method"]) {
    read.method = std::array{"GET", "POST", "PUT",
                             "PATCH"}[TRY(method.choice<std::size_t>({"get", "post", "put", "patch"}))];
  }
  return read;
}

std::vector<std::string> with_request_keys(std::vector<std::string> keys) {
  keys.insert(keys.begin(), {"url", "method", "params", "headers", "body"});
  return keys;
}

Result<std::optional<Place>> read_place(const YamlNode& node) {
  if (!node) return std::nullopt;
  if (!node.is_map()) return Place{TRY(node.path())};
  TRY(node.allow({"header"}));
  return Place{.header = TRY(read_header_name(node, TRY(node["header"].text())))};
}

}  // namespace tarn::crawl
