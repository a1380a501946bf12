#include "source/http/http_file.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "base/time_format.h"
#include "config/values.h"
#include "source/http/auth/auth_file.h"
#include "source/http/auth/credentials.h"
#include "source/http/cursor/ordinal.h"
#include "source/http/paging/paging_file.h"
#include "source/page_keys.h"

namespace tarn::crawl {
namespace {

using namespace std::chrono_literals;

class HttpReader {
 public:
  HttpReader(const SourceFile& file, decode::Format format)
      : file_(file),
        source_node_(file.root["source"]),
        node_(source_node_["http"]),
        format_(format),
        requests_{file.has_schedule} {}

  Result<HttpSettings> read() {
    TRY(node_.allow(
        with_request_keys({"auth", "weight", "paginate", "for_each", "job", "rules", "concurrency", "timeout",
                           "retry", "max_wait", "max_page_size", "proxy", "ca_file", "client_cert",
                           "client_key", "client_key_password"})));
    for (const YamlNode& node :
         {node_["for_each"]["values"], node_["paginate"]["start"], source_node_["incremental"]["initial"]}) {
      TRY(node.require_literal());
    }
    if (const auto node = node_["for_each"]) http_.for_each = TRY(read_for_each(node));
    if (source_node_["incremental"]) requests_ = requests_.with_outside(kCursorVariable);
    if (const auto& for_each = http_.for_each) {
      requests_.variables.push_back(for_each->name);
      if (!for_each->pipeline.empty()) requests_.outside.push_back(for_each->name);
    }
    static_cast<RequestTemplate&>(http_) = TRY(requests_.request(node_));
    TRY(read_patience());
    http_.auth = TRY(read_auth(node_["auth"]));
    if (const auto node = node_["job"]) http_.job = TRY(read_job(node));
    if (const auto node = node_["paginate"])
      http_.paging = TRY(read_paging(node, http_.job ? node_["job"]["download"] : node_, requests_, format_));
    if (const auto node = source_node_["incremental"]) http_.incremental = TRY(read_incremental(node));
    TRY(check_first_page_only(node_["paginate"]["first_page_only"], http_));
    for (const YamlNode& node : node_["rules"].items()) http_.rules.push_back(TRY(read_rule(node)));
    TRY(read_transport());
    TRY(check_variables());
    return std::move(http_);
  }

 private:
  Status read_transport() {
    if (const auto node = node_["proxy"]) http_.proxy = TRY(node.secret());
    if (const auto node = node_["ca_file"]) {
      http_.transport.ca_file =
          std::filesystem::path(file_.project_folder) / TRY(TRY(node.secret()).reveal());
    }
    if (!node_["client_cert"] && !node_["client_key"] && !node_["client_key_password"]) return {};
    CertificateFiles& files = http_.identity.emplace(TRY(node_["client_cert"].secret()));
    if (const auto node = node_["client_key"]) files.key = TRY(node.secret());
    if (const auto node = node_["client_key_password"])
      files.password = TRY(node.secret(Secrecy::kCredential));
    return {};
  }

  Status check_variables() const {
    bool uses_item = false;
    for (const Template* text : http_.templates()) {
      for (const std::string& name : text->variable_names()) uses_item |= http_.is_of_item(name);
    }
    if (http_.for_each && !uses_item) {
      return node_["for_each"].error(
          "the request never uses {{{{ {} }}}}, so every item would fetch the same pages",
          http_.for_each->name);
    }
    if (!http_.incremental || http_.incremental->initial.has_value()) return {};
    // A value that is the cursor alone can be left out of the first run's request, or be null there.
    for (const Template* text : http_.templates()) {
      const bool is_alone = text != &http_.url && !text->sole_variable().empty();
      if (is_alone || !std::ranges::contains(text->variable_names(), kCursorVariable)) continue;
      return source_node_["incremental"]["initial"].error(
          "{{{{ cursor }}}} stands inside other text, so the first run needs a value for it");
    }
    return {};
  }

  Result<ExportJob> read_job(const YamlNode& node) const {
    TRY(node.allow({"poll", "status", "done", "failed", "every", "timeout", "files", "download"}));
    const auto read_step = [&](const YamlNode& step, const RequestReader& reader) -> Result<RequestTemplate> {
      if (!step.is_scalar()) TRY(step.allow(with_request_keys({})));
      return reader.request(step, true);
    };
    ExportJob job{.status = TRY(read_place(node["status"]))};
    const RequestReader of_job = requests_.with_outside("job");
    if (const auto poll = node["poll"]) job.poll = TRY(read_step(poll, of_job));
    if (const auto files = node["files"]) job.files = TRY(files.path());
    job.download.url = *Template::parse({"{{ file }}"});
    if (const auto download = node["download"]; download || !job.files)
      job.download = TRY(read_step(download, job.files ? of_job.with_outside("file") : of_job));

    job.failed = {"failed", "error", "aborted", "canceled", "cancelled", "expired"};
    for (const auto& [key, words] : {std::pair{"done", &job.done}, {"failed", &job.failed}}) {
      if (!node[key]) continue;
      if (!job.status)
        return node[key].error("this needs `status`, the path at which a poll's answer has it");
      words->assign_range(std::views::transform(TRY(node[key].texts()), ascii_lower));
    }
    if (job.status && job.done.empty()) return node["done"].error("name the status of a job that is done");
    if (const auto every = node["every"]) job.every = TRY(every.duration(1ms));
    if (const auto timeout = node["timeout"]) job.timeout = TRY(timeout.duration(1ms));
    return job;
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

  Result<ForEach> read_for_each(const YamlNode& node) const {
    TRY(node.allow({"values", "pipeline", "stream", "as", "where"}));
    ForEach for_each{TRY(node["as"].text())};
    if (for_each.name.empty() || for_each.name == "slot" || for_each.name == "key" ||
        for_each.name.find_first_of(".|{} $") != std::string::npos) {
      return node["as"].error("expected a plain word other than `slot` and `key`, such as symbol");
    }
    if ((source_node_["incremental"] && for_each.name == kCursorVariable) ||
        (node_["job"] && (for_each.name == "job" || for_each.name == "file"))) {
      return node["as"].error("this request has another variable of that name; choose another word");
    }
    const auto is_given = [&](const char* key) { return static_cast<bool>(node[key]); };
    if (std::ranges::count_if(std::array{"values", "pipeline", "stream"}, is_given) != 1)
      return node.error("give either `values` or `pipeline`{}",
                        file_.stream.file.empty() ? "" : " or `stream`");
    if (const auto where = node["where"]) for_each.where = TRY(read_sql(where, file_.has_schedule));
    if (const auto values = node["values"]) {
      if (!values.is_list()) return values.error("expected a list, as in [BTCUSDT, ETHUSDT]");
      for_each.values = TRY(values.json());
    } else if (const auto stream = node["stream"]) {
      if (file_.stream.file.empty()) return stream.error("this file has no `streams`; name a `pipeline`");
      for_each.pipeline = file_.stream.file + "." + TRY(stream.text());
    } else {
      for_each.pipeline = TRY(node["pipeline"].text());
      if (for_each.pipeline.empty()) return node["pipeline"].error("name a pipeline");
    }
    return for_each;
  }

  Result<Incremental> read_incremental(const YamlNode& node) const {
    TRY(node.allow({"field", "param", "in", "initial", "add", "unit", "format", "lookback", "order",
                    "max_pages", "nulls"}));
    if (format_ == decode::Format::kBytes) {
      return node.error("pages of format `bytes` have no field to go on from");
    }
    Incremental incremental{TRY(node["field"].path()), std::nullopt, TRY(node["initial"].scalar()),
                            TRY(read_step(node["add"]))};
    if (node["param"] || (node["initial"] && !http_.uses(kCursorVariable)))
      incremental.parameter = TRY(read_parameter(node, node_));
    if (const auto nulls = node["nulls"])
      incremental.nulls =
          static_cast<Incremental::Nulls>(1 + TRY(nulls.choice<std::size_t>({"load", "skip", "fail"})));
    if (node["max_pages"] && (http_.job || http_.paging.type == Paging::Type::kScroll))
      return node["max_pages"].error("a later run cannot go on with a job or a scroll; remove this key");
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
  RequestReader requests_;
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
