#include "state/known_files.h"

#include <algorithm>
#include <set>

#include "state/outbox.h"

namespace tarn {

Status KnownFiles::restamp(std::span<const CrawledFile> files) const {
  if (files.empty()) return {};
  return database_->transaction([&]() -> Status {
    for (const CrawledFile& file : files) {
      TRY(database_->execute(
          "UPDATE crawled_files SET stamp = $4 WHERE pipeline = $1 AND uri = $2 AND run_id = $3",
          {pipeline_, file.uri, file.run_id, file.stamp}));
    }
    return {};
  });
}

Result<std::vector<std::string>> KnownFiles::uris_with(const std::string& checksum) const {
  std::vector<std::string> uris;
  for (const Row& row : TRY(database_->query(
           "SELECT uri FROM crawled_files WHERE pipeline = $1 AND checksum = $2", {pipeline_, checksum})))
    uris.push_back(row.text(0));
  std::ranges::sort(uris);
  return uris;
}

Result<std::vector<CrawledFile>> KnownFiles::versions_of(const std::string& uri) const {
  std::vector<CrawledFile> versions;
  for (const Row& row : TRY(database_->query(
           "SELECT checksum, run_id, page FROM crawled_files WHERE pipeline = $1 AND uri = $2",
           {pipeline_, uri}))) {
    versions.push_back({uri, row.text(0), row.text(1), row.integer(2)});
  }
  return versions;
}

Result<std::string> KnownFiles::uri_of(const std::string& run_id, std::int64_t page) const {
  const auto rows =
      TRY(database_->query("SELECT uri FROM crawled_files WHERE run_id = $1 AND page = $2", {run_id, page}));
  return rows.empty() ? "" : rows[0].text(0);
}

Status KnownFiles::move(std::span<const Move> moves) const {
  return database_->transaction([&]() -> Status {
    std::set<std::string> run_ids;
    for (const auto& [from, to, is_stale] : moves) {
      const std::string sql =
          fmt::format("UPDATE crawled_files SET uri = $3{} WHERE pipeline = $1 AND uri = $2 RETURNING run_id",
                      is_stale ? ", checksum = '', stamp = ''" : "");
      for (const Row& row : TRY(database_->query(sql, {pipeline_, from, to}))) run_ids.insert(row.text(0));
    }
    for (const std::string& run_id : run_ids) TRY(Outbox(*database_).add(Outbox::Kind::kCrawl, run_id));
    return {};
  });
}

}  // namespace tarn
