#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "state/run_store.h"

namespace tarn {

// Keeps RunStore::known_files() true of files that are touched or moved.
class KnownFiles {
 public:
  KnownFiles(Database& database, std::string pipeline)
      : database_(&database), pipeline_(std::move(pipeline)) {}

  // Gives each its stamp.
  // Where the file that is this page of a crawl is known to be; empty if it is not.
  Result<std::string> uri_of(const std::string& run_id, std::int64_t page) const;

  Status restamp(std::span<const CrawledFile> files) const;

  Result<std::vector<std::string>> uris_with(const std::string& checksum) const;
  // Of any crawl, whether it counts or not.
  Result<std::vector<CrawledFile>> versions_of(const std::string& uri) const;

  struct Move {
    std::string from, to;
    bool is_stale = false;  // its rows are to be replaced, as if it had changed
  };
  Status move(std::span<const Move> moves) const;

 private:
  Database* database_;
  std::string pipeline_;
};

}  // namespace tarn
