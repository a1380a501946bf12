#pragma once

#include <string>

#include "source/http/settings.h"

namespace tarn::crawl {

// What tells one page's request from the others of its source.
struct PageAddress {
  Variables variables;
  decode::FieldValue position;  // the paging parameter's value, or a link with its secrets removed
  bool is_first = true;         // of its listing

  // For an export job.
  const RequestTemplate* request = nullptr;  // in place of the source's own, whose headers it also gets
  std::string link;                          // that the server has given, in place of the request's URL
  bool is_page = true;                       // or else its answer is JSON that tells of the job
  std::string idempotency_key;
};

struct PageRequest {
  http::Request request;
  std::string home;  // the origin of the source's URL, which alone may be sent credentials

  bool is_home() const { return request.url.origin() == home; }
  // Points the request at another URL. Off the home origin it loses every header that could hold a secret.
  Status redirect(const http::Url& url);
};

// A page's next link as a PageAddress::position. The page was `asked` for, and came from `final_url` if that
// is set.
Result<std::string> link_position(const HttpSettings& source, const Variables& variables,
                                  const http::Url& asked, const std::string& final_url,
                                  const std::string& link);

// With no auth and no transport.
Result<http::Request> render_request(const RequestTemplate& asked, const Variables& variables);

// It is missing too if the body is no JSON.
decode::FieldValue value_at(const Place& place, const http::Headers& headers, std::string_view body);

// Without auth. Secrets are read again each time.
Result<PageRequest> build_request(const HttpSettings& source, const PageAddress& address);

}  // namespace tarn::crawl
