#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "raw/page_body.h"
#include "source/http/fetcher.h"

namespace tarn::crawl {

// The pages of an unfinished crawl. Thread-safe.
//
// A page has landed once its object exists, and there is no journal to fall out of step with that: a crawl
// resumes by reading its landed pages as if they were just fetched. What a body cannot tell, such as a Link
// header, is in a receipt, which is written before the body and only if there is anything to tell.
class Landing {
 public:
  // `request` describes what the crawl asks for. Pages that answered another request are never mixed in.
  static Result<Landing> open(raw::Folder folder, decode::Format format, Compression compression,
                              const std::string& request);

  // Each fills in the page's file, size, checksum and time.
  Result<std::optional<Fetched>> find(const std::string& stem, raw::Page& page) const;
  Status land(const std::string& stem, const Fetched& fetched, std::optional<raw::PendingBody> written,
              raw::Page& page) const;

  // For a page that waits for its turn, this is most of the work of landing. If it fails, land() tries again.
  std::optional<raw::PendingBody> write_ahead(const std::string& stem, const Fetched& fetched) const;

  bool has(const std::string& stem) const { return bodies_.contains(stem) || receipts_.contains(stem); }
  // Of earlier attempts.
  std::set<std::string> stems_under(const std::string& prefix) const;

  // Deletes pages that can never be part of a whole listing. Their stems are not used again.
  Status discard(const std::string& prefix) const;

  const raw::Folder& folder() const { return folder_; }
  const std::string& request_checksum() const { return request_; }

  // Returns the object's URI.
  Result<std::string> keep_bad(const std::string& stem, std::string_view body) const;

 private:
  Landing(raw::Folder folder, decode::Format format, Compression compression)
      : folder_(std::move(folder)), format_(format), compression_(compression) {}

  raw::Folder folder_;
  decode::Format format_;
  Compression compression_;
  std::string request_;
  // What earlier attempts left, by stem.
  std::map<std::string, ObjectInfo> bodies_;
  std::map<std::string, ObjectInfo> receipts_;
};

}  // namespace tarn::crawl
