#pragma once

// The settings of an HTTP source, as a pipeline file gives them.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "http/client.h"
#include "source/http/auth/settings.h"

namespace tarn::crawl {

// A request parameter whose value Tarn chooses.
struct Parameter {
  std::string name;  // dotted, in a body
  bool in_body = false;
  bool in_header = false;
};

// A number to add to a number, or a duration to add to a time.
using Step = std::variant<std::monostate, std::int64_t, Duration>;

// Where an ordered listing leaves the range that is wanted of it.
struct StopAt {
  Path field;
  Template value;
  bool is_falling = false;  // it stops below the value, and not at it or above
};

struct Paging {
  enum class Type : std::uint8_t { kNone, kPage, kOffset, kKeyset, kCursor, kNextUrl, kLinkHeader, kScroll };

  Type type = Type::kNone;
  Parameter parameter;
  decode::FieldValue start;  // sent with the first request, if it has a value
  Path field;                // keyset: of the last record
  Step add;
  std::optional<Place> next;  // cursor, scroll and next_url
  std::optional<Place> has_more;
  std::optional<Place> total;
  std::optional<Place> total_pages;
  std::optional<Template> url;               // of the requests after the first
  std::int64_t short_page = 0;               // if set, a page with fewer records than this is the last
  bool is_stated = false;                    // so kNone means that one page is meant
  bool trusts_totals = true;                 // those that pages give unasked
  std::vector<std::string> first_page_only;  // parameters, and dotted keys of the body
  std::optional<StopAt> stop_at;
  std::int64_t max_pages = 0;  // of one listing; 0 for the usual limit

  bool ends_at_empty_page() const {
    return type == Type::kPage || type == Type::kOffset || type == Type::kKeyset;
  }
  std::array<const std::optional<Place>*, 4> places() const {
    return {&next, &has_more, &total, &total_pages};
  }
  bool counts_records() const { return type == Type::kPage || type == Type::kOffset; }
  bool follows_links() const { return type == Type::kNextUrl || type == Type::kLinkHeader; }
};

struct Incremental {
  enum class Order : std::uint8_t { kUnknown, kOldestFirst, kNewestFirst };
  // What becomes of a record with no value. The first loads it too, but takes a page that never has the field
  // for a sign of a wrong name.
  enum class Nulls : std::uint8_t { kUnstated, kLoad, kSkip, kFail };

  Path field;
  std::optional<Parameter> parameter;
  decode::FieldValue initial;
  Step add;
  std::optional<TimeUnit> unit;
  std::string format;
  Duration lookback{};
  Order order = Order::kUnknown;
  Nulls nulls = Nulls::kUnstated;
  std::int64_t max_pages = 0;  // of one run and item; 0 for no cap
};

struct Rule {
  enum class Action : std::uint8_t { kThrottle, kRetry, kSkip, kFail, kAccept };

  std::vector<int> statuses;  // any, if empty
  std::string body_has;
  Action action = Action::kFail;
};

struct ForEach {
  std::string name;
  std::string values;    // a JSON array; or
  std::string pipeline;  // the pipeline whose records are the items
  std::optional<Template> where;
};

// The source's own request submits a job. That is polled until it is done, and then its files are the pages.
struct ExportJob {
  std::optional<RequestTemplate> poll;    // of the answer's Location, if none
  std::optional<Place> status;            // if none, the job is done once a poll is not answered with 202
  std::vector<std::string> done, failed;  // in lower case
  std::optional<Duration> every;
  Duration timeout = std::chrono::hours(1);
  std::optional<Path> files;  // in the last poll's answer
  RequestTemplate download;
};

// Each is a path, or the PEM text itself.
struct CertificateFiles {
  SecretText certificate, key, password;
};

struct HttpSettings : RequestTemplate {
  Auth auth;
  std::int64_t weight = 1;
  Paging paging;
  std::optional<Incremental> incremental;
  std::optional<ForEach> for_each;
  std::optional<ExportJob> job;
  std::vector<Rule> rules;
  std::size_t concurrency = 1;
  int attempts = 6;
  Duration backoff = std::chrono::milliseconds(250);
  Duration max_wait = std::chrono::minutes(5);
  http::Transport transport;
  SecretText proxy;
  std::optional<CertificateFiles> identity;

  // The request whose answers are the pages.
  const RequestTemplate& paged() const { return job ? job->download : *this; }

  // With the proxy and the client certificate, which may be secrets.
  Result<http::Transport> current_transport() const;
  // Reads every secret, so that a missing one is known before any request, and all are redacted from then on.
  Status check_secrets() const;
  // Those of the URL, the parameters, the headers, the body, the paging and the job.
  std::vector<const Template*> templates() const;
  bool uses(std::string_view variable) const;
  // Whether a variable is the for_each item, or a value in it.
  bool is_of_item(const std::string& variable) const;
};

}  // namespace tarn::crawl
