#include "source/http/paging/paging_file.h"

#include <algorithm>
#include <array>
#include <limits>
#include "base/numbers.h"
#include "base/text.h"
#include "config/values.h"

namespace tarn::crawl {
namespace {

using namespace std::chrono_literals;
using decode::FieldValue;

Result<StopAt> read_stop_at(const YamlNode& node, const RequestReader& reader) {
  TRY(node.allow({"field", "at_least", "below"}));
  const bool is_falling = static_cast<bool>(node["below"]);
  if (is_falling == static_cast<bool>(node["at_least"])) {
    return node.error("give `at_least` for a listing whose field rises, or `below` for one where it falls");
  }
  return StopAt{TRY(node["field"].path()), TRY(reader.text(node[is_falling ? "below" : "at_least"])),
                is_falling};
}

}  // namespace

Result<Parameter> read_parameter(const YamlNode& node, const YamlNode& request,
                                 const std::string& usual_name) {
  Parameter parameter{node["param"] || usual_name.empty() ? TRY(node["param"].text()) : usual_name};
  const bool has_mapping = request["body"].is_map();
  parameter.in_body = has_mapping && !request["params"][parameter.name];
  if (const auto place = node["in"]) {
    const auto index = TRY(place.choice<std::size_t>({"query", "body", "header"}));
    parameter.in_body = index == 1;
    parameter.in_header = index == 2;
  }
  if (parameter.in_header) TRY(read_header_name(node["param"], parameter.name));
  if (parameter.in_body && !has_mapping) {
    return node["in"].error("this needs source.http.body to be a mapping");
  }
  return parameter;
}

Result<Step> read_step(const YamlNode& node) {
  if (!node) return Step();
  if (!parse_double(TRY(node.text()))) return TRY(node.duration(1us));
  const std::int64_t count = TRY(node.integer(std::numeric_limits<std::int32_t>::min()));
  return count == 0 ? Step() : Step(count);
}

Result<Paging> read_paging(const YamlNode& node, const YamlNode& request, const RequestReader& reader,
                           decode::Format format) {
  using Type = Paging::Type;
  TRY(node.entries());
  Paging paging{TRY(node["type"].choice<Type>(
      {"none", "page", "offset", "keyset", "cursor", "next_url", "link_header", "scroll"}))};
  std::vector<std::string> keys{"type", "has_more", "total", "total_pages"};
  if (paging.type != Type::kNone && !paging.follows_links()) {
    keys.append_range(std::array{"param", "in", "start", "url"});
  }
  if (paging.type != Type::kNone) keys.append_range(std::array{"first_page_only", "stop_at", "max_pages"});
  if (paging.ends_at_empty_page()) keys.emplace_back("stop_below");
  if (paging.type == Type::kKeyset) keys.append_range(std::array{"field", "add"});
  if (paging.type == Type::kCursor || paging.type == Type::kScroll || paging.type == Type::kNextUrl)
    keys.append_range(std::array{"path", "header"});
  TRY(node.allow(keys));

  if (std::ranges::contains(keys, "param")) {
    paging.parameter =
        TRY(read_parameter(node, request, paging.counts_records() ? TRY(node["type"].text()) : ""));
  }
  if (std::ranges::contains(keys, "field")) paging.field = TRY(node["field"].path());
  if (const auto header = node["header"]) {
    if (node["path"]) return header.error("give either this or `path`");
    paging.next = {.header = TRY(read_header_name(header, TRY(header.text())))};
  } else if (std::ranges::contains(keys, "path")) {
    paging.next = Place{TRY(node["path"].path())};
  }
  if (const auto url = node["url"]) paging.url = TRY(reader.url(url));
  // A count that `params` gives is where paging starts; it would otherwise be overwritten unseen.
  const YamlNode start =
      node["start"] || !paging.counts_records() ? node["start"] : request["params"][paging.parameter.name];
  if (start) {
    paging.start = paging.counts_records()
                       ? FieldValue{FieldValue::Kind::kNumber, std::to_string(TRY(start.integer(0)))}
                       : TRY(start.scalar());
  }
  paging.add = TRY(read_step(node["add"]));
  paging.has_more = TRY(read_place(node["has_more"]));
  paging.total_pages = TRY(read_place(node["total_pages"]));
  paging.is_stated = true;
  paging.trusts_totals = !node["total"].is_scalar() || TRY(node["total"].text()) != "false";
  if (paging.trusts_totals) paging.total = TRY(read_place(node["total"]));
  if (const auto count = node["stop_below"]) paging.short_page = TRY(count.integer(1));
  if (const auto count = node["max_pages"]) paging.max_pages = TRY(count.integer(1));
  paging.first_page_only = TRY(node["first_page_only"].texts());
  if (const auto bound = node["stop_at"]) paging.stop_at = TRY(read_stop_at(bound, reader));

  if ((format != decode::Format::kJson && format != decode::Format::kXml &&
       std::ranges::any_of(paging.places(),
                           [](const auto* place) { return *place && (*place)->is_in_body(); })) ||
      (format == decode::Format::kBytes &&
       (paging.ends_at_empty_page() || paging.type == Type::kScroll || paging.stop_at))) {
    return node.error("this paging cannot be read from pages of format `{}`", name_of(format));
  }
  return paging;
}

Status check_first_page_only(const YamlNode& node, const HttpSettings& http) {
  const Paging& paging = http.paging;
  const std::string& url = http.paged().url.source().source;
  for (const std::string& name : paging.first_page_only) {
    std::vector<const Template*> values;
    for (const NamedTemplate& parameter : http.paged().parameters) {
      if (parameter.name == name) values.push_back(&parameter.value);
    }
    const auto* tree = std::get_if<TemplateTree>(&http.paged().body);
    const auto part =
        tree && !name.empty() ? TemplateTree(*tree).extract(decode::parse_path(name)) : std::nullopt;
    if (part) part->collect_templates(values);
    const bool is_cursor = http.incremental && http.incremental->parameter &&
                           http.incremental->parameter->name == name && !name.empty();
    if (url.contains("?" + name + "=") || url.contains("&" + name + "=")) {
      return node.error("move `{}` from the URL to `params`", excerpt(name));
    }
    if (values.empty() && !part && !is_cursor) {
      return node.error("`{}` is neither in `params` nor in `body`, and is not incremental.param",
                        excerpt(name));
    }
    // A server's own cursor or link carries the range along. A key or a number does not.
    const bool has_end = std::ranges::any_of(values, [](const Template* value) {
      return std::ranges::contains(value->variable_names(), "slot.end");
    });
    if (has_end && paging.ends_at_empty_page() && !paging.stop_at) {
      return node.error(
          "without `{}`, later pages would run past the slot; say where it ends with "
          "paginate.stop_at: {{field: FIELD, at_least: \"{{{{ slot.end }}}}\"}}",
          excerpt(name));
    }
  }
  return {};
}

}  // namespace tarn::crawl
