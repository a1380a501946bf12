#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "table/pending_snapshot.h"

namespace tarn {

// Picks rows by where they came from: whole crawls, or single pages of them.
class RowOrigins {
 public:
  void add(const std::string& run_id) { whole_.insert(run_id); }
  void add(const std::string& run_id, std::int64_t page) { pages_[run_id].insert(page); }
  bool empty() const { return whole_.empty() && pages_.empty(); }

  // The pending snapshot's files that may hold such rows.
  Result<iceberg::Scan> files_in(const PendingSnapshot& pending) const;
  // Whether the file's bounds show that it holds only such rows.
  bool covers(const iceberg::DataFile& file, const iceberg::Schema& schema) const;
  // In SQL.
  std::string condition() const;

  // A file that holds nothing else is dropped unread, which is the usual case. Others are rewritten,
  // and never given delete files: the bounds of `_run_id` must not name a crawl that the table has given up.
  Status remove_from(PendingSnapshot& pending) const;

 private:
  std::set<std::string> whole_;
  std::map<std::string, std::set<std::int64_t>> pages_;
};

// The least and the greatest `_run_id` in a file; empty if its bounds do not tell, or it has rows without
// one.
std::pair<std::string, std::string> run_ids_in(const iceberg::DataFile& file, const iceberg::Schema& schema);

}  // namespace tarn
