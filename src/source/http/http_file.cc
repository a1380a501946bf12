#include "source/http/http_file.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "base/time_format.h"
#include "config/values.h"
#include "source/http/auth/auth_file.h"
#include "source/http/auth/credentials.h"
#include "source/http/cursor/ordinal.h"
#include "source/page_keys.h"

namespace tarn::crawl {
namespace {

using namespace std::chrono_literals;
using decode::FieldValue;

class HttpReader {
 public:
  HttpReader(const SourceFile& file, decode::Format format)
      : file_(file), source_node_(file.root["source"]), node_(source_node_["http"]), format_(format) {}

  Result<HttpSettings> read() {
    TRY(node_.allow({"url", "method", "params", "headers", "body", "auth", "weight", "paginate", "for_each",
                     "rules", "concurrency", "timeout", "retry", "max_wait", "max_page_size", "proxy",
                     "ca_file"}));
    for (const YamlNode& node :
         {node_["for_each"]["values"], node_["paginate"]["start"], source_node_["incremental"]["initial"]}) {
      TRY(node.require_literal());
    }
    if (const auto node = node_["for_each"]) http_.for_each = TRY(read_for_each(node));
    TRY(read_request());
    TRY(read_patience());
    http_.auth = TRY(read_auth(node_["auth"]));
    if (const auto node = node_["paginate"]) http_.paging = TRY(read_paging(node));
    if (const auto node = source_node_["incremental"]) http_.incremental = TRY(read_incremental(node));
    TRY(check_first_page_only(node_["paginate"]["first_page_only"]));
    for (const YamlNode& node : node_["rules"].items()) http_.rules.push_back(TRY(read_rule(node)));
    if (const auto node = node_["proxy"]) http_.proxy = TRY(node.secret());
    if (const auto node = node_["ca_file"]) {
      http_.transport.ca_file =
          std::filesystem::path(file_.project_folder) / TRY(TRY(node.secret()).reveal());
    }

    if (http_.for_each &&
        std::ranges::none_of(http_.templates(), [&](const Template* text) { return uses_item(*text); })) {
      return node_["for_each"].error(
          "the request never uses {{{{ {} }}}}, so every item would fetch the same pages",
          http_.for_each->name);
    }
    return std::move(http_);
  }

 private:
  static bool uses_item(const Template& text) {
    return std::ranges::any_of(text.variable_names(),
                               [](const std::string& name) { return !name.starts_with("slot."); });
  }

  Result<Template> read_text(const YamlNode& node, bool is_header = false) const {
    // Words such as `group_key: created_at` also appear in the data, and must not be taken for credentials.
    const std::string text = TRY(node.text());
    const CredentialSign sign = credential_sign(node.key(), is_header);
    const bool is_named_so =
        sign >= CredentialSign::kLikely || secrecy_by_name(node.key()) == Secrecy::kCredential;
    const bool may_be_credential =
        text.contains("${") ||
        (!text.contains("{{") && (sign == CredentialSign::kSure || std::ranges::any_of(text, is_digit)));
    return read_template(node, file_.has_schedule, http_.for_each ? http_.for_each->name : "",
                         is_named_so && may_be_credential ? Secrecy::kCredential : Secrecy::kSetting);
  }

  Status read_request() {
    http_.url = TRY(read_text(node_["url"]));
    TRY(check_url(node_["url"]));
    for (const YamlNode& parameter : TRY(node_["params"].entries())) {
      if (!parameter) return parameter.error("this has no value; write \"\" to send an empty one");
      for (const YamlNode& value : parameter.items()) {
        http_.parameters.push_back({parameter.key(), TRY(read_text(value))});
      }
    }
    for (const YamlNode& header : TRY(node_["headers"].entries())) {
      http_.headers.push_back({TRY(read_header_name(header, header.key())), TRY(read_text(header, true))});
    }
    const YamlNode body = node_["body"];
    if (body.is_scalar()) {
      http_.body = TRY(read_text(body));
    } else if (body) {
      http_.body = TRY(read_tree(body));
    }
    http_.method = body ? "POST" : "GET";
    if (const auto node = node_["method"]) {
      http_.method = std::array{"GET", "POST", "PUT",
                                "PATCH"}[TRY(node.choice<std::size_t>({"get", "post", "put", "patch"}))];
    }
    return {};
  }

  Status check_url(const YamlNode& node) const {
    const std::string& url = http_.url.source().source;
    const std::string fixed = url.substr(0, url.find("{{"));
    if (fixed == url && !url.contains("${")) TRY(node.here(http::Url::parse(url)));
    if (const std::string lower = ascii_lower(url);
        !url.starts_with("${") && !lower.starts_with("http://") && !lower.starts_with("https://")) {
      return node.error("a URL starts with http:// or https://");
    }
    // Otherwise somebody else's data would choose the host that is sent the credentials.
    const std::size_t host = fixed.contains("://") ? fixed.find("://") + 3 : 0;
    if (fixed != url && http_.for_each && !http_.for_each->pipeline.empty() &&
        fixed.find_first_of("/?", host) == std::string::npos) {
      return node.error("the host cannot come from another pipeline's records; write it out");
    }
    return {};
  }

  Result<BodyTree> read_tree(const YamlNode& node) const {
    using Kind = BodyTree::Kind;
    BodyTree tree{node.is_map() ? Kind::kObject : Kind::kArray, node.key()};
    if (node.is_map() || node.is_list()) {
      for (const YamlNode& child : node.is_map() ? TRY(node.entries()) : node.items()) {
        tree.children.push_back(TRY(read_tree(child)));
      }
      return tree;
    }
    const FieldValue value = TRY(node.scalar());
    if (value.kind != FieldValue::Kind::kString) return BodyTree{Kind::kLiteral, node.key(), value.json()};
    return BodyTree{Kind::kTemplate, node.key(), "", TRY(read_text(node))};
  }

  Status read_patience() {
    constexpr std::int64_t kMaxConcurrency = 64;
    constexpr std::size_t kMaxBytesInFlight = 512'000'000;
    if (const auto node = node_["weight"]) http_.weight = TRY(node.integer(0));
    if (const auto node = node_["concurrency"]) http_.concurrency = TRY(node.integer(1, kMaxConcurrency));
    if (const auto node = node_["timeout"]) http_.transport.timeout = TRY(node.duration(1ms));
    if (const auto node = node_["max_wait"]) http_.max_wait = TRY(node.duration());
    // Each request holds its whole body in memory.
    http_.transport.max_body_bytes =
        std::min(http_.transport.max_body_bytes, kMaxBytesInFlight / http_.concurrency);
    if (const auto node = node_["max_page_size"]) {
      http_.transport.max_body_bytes = TRY(node.size_in_bytes(2'000'000'000));
    }
    const YamlNode retry = node_["retry"];
    TRY(retry.allow({"attempts", "backoff"}));
    if (const auto node = retry["attempts"]) http_.attempts = static_cast<int>(TRY(node.integer(1, 1000)));
    if (const auto node = retry["backoff"]) http_.backoff = std::min<Duration>(TRY(node.duration()), 24h);
    return {};
  }

  static Result<ForEach> read_for_each(const YamlNode& node) {
    TRY(node.allow({"values", "pipeline", "as"}));
    ForEach for_each{TRY(node["as"].text())};
    if (for_each.name.empty() || for_each.name == "slot" || for_each.name == "key" ||
        for_each.name.find_first_of(".|{} $") != std::string::npos) {
      return node["as"].error("expected a plain word other than `slot` and `key`, such as symbol");
    }
    if (static_cast<bool>(node["values"]) == static_cast<bool>(node["pipeline"])) {
      return node.error("give either `values` or `pipeline`");
    }
    if (const auto values = node["values"]) {
      if (!values.is_list()) return values.error("expected a list, as in [BTCUSDT, ETHUSDT]");
      for_each.values = TRY(values.json());
    } else {
      for_each.pipeline = TRY(node["pipeline"].text());
      if (for_each.pipeline.empty()) return node["pipeline"].error("name a pipeline");
    }
    return for_each;
  }

  // It goes into a body that is a mapping, unless `params` has it or `in` says otherwise.
  Result<Parameter> read_parameter(const YamlNode& node, const std::string& usual_name = "") const {
    Parameter parameter{node["param"] || usual_name.empty() ? TRY(node["param"].text()) : usual_name};
    const bool has_mapping = node_["body"].is_map();
    parameter.in_body = has_mapping && !node_["params"][parameter.name];
    if (const auto place = node["in"]) parameter.in_body = TRY(place.choice<bool>({"query", "body"}));
    if (parameter.in_body && !has_mapping) {
      return node["in"].error("this needs source.http.body to be a mapping");
    }
    return parameter;
  }

  static Result<Step> read_step(const YamlNode& node) {
    if (!node) return Step();
    if (!parse_double(TRY(node.text()))) return TRY(node.duration(1us));
    const std::int64_t count = TRY(node.integer(std::numeric_limits<std::int32_t>::min()));
    return count == 0 ? Step() : Step(count);
  }

  Result<Paging> read_paging(const YamlNode& node) const {
    using Type = Paging::Type;
    TRY(node.entries());
    Paging paging{TRY(node["type"].choice<Type>(
        {"none", "page", "offset", "keyset", "cursor", "next_url", "link_header"}))};
    std::vector<std::string> keys{"type", "has_more", "total"};
    if (paging.type != Type::kNone && !paging.follows_links()) {
      keys.append_range(std::array{"param", "in", "start"});
    }
    if (paging.type != Type::kNone) keys.append_range(std::array{"first_page_only", "stop_at", "max_pages"});
    if (paging.ends_at_empty_page()) keys.emplace_back("stop_below");
    if (paging.type == Type::kKeyset) keys.append_range(std::array{"field", "add"});
    if (paging.type == Type::kCursor || paging.type == Type::kNextUrl) keys.emplace_back("path");
    TRY(node.allow(keys));

    if (std::ranges::contains(keys, "param")) {
      paging.parameter = TRY(read_parameter(node, paging.counts_records() ? TRY(node["type"].text()) : ""));
    }
    if (std::ranges::contains(keys, "field")) paging.field = TRY(node["field"].path());
    if (std::ranges::contains(keys, "path")) paging.next = TRY(node["path"].path());
    // A count that `params` gives is where paging starts; it would otherwise be overwritten unseen.
    const YamlNode start =
        node["start"] || !paging.counts_records() ? node["start"] : node_["params"][paging.parameter.name];
    if (start) {
      paging.start = paging.counts_records()
                         ? FieldValue{FieldValue::Kind::kNumber, std::to_string(TRY(start.integer(0)))}
                         : TRY(start.scalar());
    }
    paging.add = TRY(read_step(node["add"]));
    if (const auto path = node["has_more"]) paging.has_more = TRY(path.path());
    paging.is_stated = true;
    paging.trusts_totals = !node["total"].is_scalar() || TRY(node["total"].text()) != "false";
    if (const auto path = node["total"]; path && paging.trusts_totals) paging.total = TRY(path.path());
    if (const auto count = node["stop_below"]) paging.short_page = TRY(count.integer(1));
    if (const auto count = node["max_pages"]) paging.max_pages = TRY(count.integer(1));
    paging.first_page_only = TRY(node["first_page_only"].texts());
    if (const auto bound = node["stop_at"]) paging.stop_at = TRY(read_stop_at(bound));

    if ((format_ != decode::Format::kJson && format_ != decode::Format::kXml &&
         (node["path"] || paging.has_more || paging.total)) ||
        (format_ == decode::Format::kBytes && (paging.ends_at_empty_page() || paging.stop_at))) {
      return node.error("this paging cannot be read from pages of format `{}`", name_of(format_));
    }
    return paging;
  }

  Result<StopAt> read_stop_at(const YamlNode& node) const {
    TRY(node.allow({"field", "at_least", "below"}));
    const bool is_falling = static_cast<bool>(node["below"]);
    if (is_falling == static_cast<bool>(node["at_least"])) {
      return node.error("give `at_least` for a listing whose field rises, or `below` for one where it falls");
    }
    return StopAt{TRY(node["field"].path()), TRY(read_text(node[is_falling ? "below" : "at_least"])),
                  is_falling};
  }

  Status check_first_page_only(const YamlNode& node) const {
    const Paging& paging = http_.paging;
    const std::string& url = http_.url.source().source;
    for (const std::string& name : paging.first_page_only) {
      std::vector<const Template*> values;
      for (const NamedTemplate& parameter : http_.parameters) {
        if (parameter.name == name) values.push_back(&parameter.value);
      }
      const auto* tree = std::get_if<BodyTree>(&http_.body);
      const auto part =
          tree && !name.empty() ? BodyTree(*tree).extract(decode::parse_path(name)) : std::nullopt;
      if (part) part->collect_templates(values);
      const bool is_cursor = http_.incremental && http_.incremental->parameter &&
                             http_.incremental->parameter->name == name && !name.empty();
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

  Result<Incremental> read_incremental(const YamlNode& node) const {
    TRY(node.allow(
        {"field", "param", "in", "initial", "add", "unit", "format", "lookback", "order", "max_pages"}));
    if (format_ == decode::Format::kBytes) {
      return node.error("pages of format `bytes` have no field to go on from");
    }
    Incremental incremental{TRY(node["field"].path()), std::nullopt, TRY(node["initial"].scalar()),
                            TRY(read_step(node["add"]))};
    if (node["param"] || node["initial"]) incremental.parameter = TRY(read_parameter(node));
    if (const auto unit = node["unit"]) incremental.unit = TRY(read_unit(unit));
    if (const auto format = node["format"]) {
      incremental.format = TRY(format.text());
      TRY(format.here(check_time_format(incremental.format, TimeFormatUse::kReadDate)));
    }
    if (const auto lookback = node["lookback"]) incremental.lookback = TRY(lookback.duration());
    if (const auto order = node["order"]) {
      incremental.order = TRY(order.choice<Incremental::Order>({"unknown", "oldest_first", "newest_first"}));
    }
    if (const auto cap = node["max_pages"]) incremental.max_pages = TRY(cap.integer(1));
    if (const auto* count = std::get_if<std::int64_t>(&incremental.add); count && *count < 0) {
      return node["add"].error("must be positive");
    }

    // The first value shows now whether the arithmetic will work on later ones.
    if (const auto first = Ordinal::parse(incremental.initial, incremental.format);
        first && node["initial"]) {
      TRY(node["add"].here(first->plus(incremental.add, incremental.unit)));
      TRY(node["lookback"].here(first->plus(-incremental.lookback, incremental.unit)));
    }
    return incremental;
  }

  static Result<Rule> read_rule(const YamlNode& node) {
    TRY(node.allow({"status", "body_has", "do"}));
    Rule rule{.action =
                  TRY(node["do"].choice<Rule::Action>({"throttle", "retry", "skip", "fail", "accept"}))};
    for (const YamlNode& status : node["status"].items()) {
      rule.statuses.push_back(static_cast<int>(TRY(status.integer(100, 599))));
    }
    if (const auto text = node["body_has"]) rule.body_has = TRY(text.text());
    if (rule.statuses.empty() && rule.body_has.empty()) {
      return node.error("a rule needs a `status`, a `body_has` or both");
    }
    return rule;
  }

  const SourceFile& file_;
  const YamlNode source_node_;
  const YamlNode node_;
  const decode::Format format_;
  HttpSettings http_;
};

// A column's `from` may lead into the for_each item, as in $symbol.
Status bind_item_columns(const YamlNode& nodes, const HttpSettings& http,
                         std::vector<decode::DeclaredColumn>& columns) {
  for (decode::DeclaredColumn& column : columns) {
    column.from_item = column.from[0] == "$" + http.for_each->name && nodes[column.name].is_map();
    if (!column.from_item) continue;
    column.from = {decode::to_text(column.from)};
    for (const auto& [name, sign] : credentials_in_item(http)) {
      if (sign != CredentialSign::kSure || !overlaps(column.from[0].substr(1), name)) continue;
      return nodes[column.name]["from"].error(
          "`{}` is sent as a credential, and so is never stored; take another value of the item",
          excerpt(name));
    }
  }
  return {};
}

Status check_incremental(const YamlNode& node, const Incremental& incremental, const TableSettings& table) {
  if (table.mode->keeps_last_crawl) {
    return node.error("each run would overwrite the table with only its new rows; use mode append or merge");
  }
  if (incremental.lookback > Duration() && !table.mode->has_unique_key) {
    return node["lookback"].error(
        "this fetches rows again, so it needs table.mode `merge` or `history`, and a table.key");
  }
  if (std::holds_alternative<std::monostate>(incremental.add) && table.key.empty()) {
    return node.error(
        "rows that tie with the cursor come again: set table.key to tell them apart, or `add: 1` if the "
        "field is unique");
  }
  return {};
}

}  // namespace

Result<HttpPipeline> read_http_pipeline(const SourceFile& file) {
  HttpPipeline pipeline{.name = file.pipeline};
  pipeline.reading = TRY(read_page_format(file));
  pipeline.compression = TRY(read_compression(file));
  pipeline.http = TRY(HttpReader(file, pipeline.reading.format).read());
  if (!file.table) return pipeline;

  const HttpSettings& http = pipeline.http;
  if (http.for_each)
    TRY(bind_item_columns(file.root["table"]["columns"], http, file.table->declaration.columns));
  if (http.incremental)
    TRY(check_incremental(file.root["source"]["incremental"], *http.incremental, *file.table));
  pipeline.table = *file.table;
  return pipeline;
}

}  // namespace tarn::crawl
