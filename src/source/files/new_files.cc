#include "source/files/new_files.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "base/log.h"
#include "base/parallel.h"
#include "base/text.h"
#include "state/known_files.h"
#include "storage/byte_stream.h"
#include "storage/compression.h"
#include "storage/local_store.h"
#include "storage/s3_store.h"

namespace tarn {
namespace {

using namespace std::chrono_literals;
using Known = std::map<std::string, CrawledFile>;

// Empty if the store tells nothing to go by.
std::string stamp_of(const ObjectInfo& file) {
  if (!file.etag.empty()) return fmt::format("{} {}", file.size, file.etag);
  return file.modified == Timestamp() || is_s3(file.uri)
             ? ""
             : fmt::format("{} {}", file.size, to_micros(file.modified));
}

// A write in the same tick of the file system's clock as the last would leave the stamp as it is.
void wait_out_tick(const ObjectInfo& file) {
  const Duration tick = to_micros(file.modified) % kMicrosPerSecond == 0 ? 2s : Duration(10ms);
  const Duration age = system_clock().now() - file.modified;
  if (!is_s3(file.uri) && age > -tick && age < tick) system_clock().sleep_for(tick - age);
}

std::string shown(const std::string& uri) { return printable(local_path(uri).value_or(uri)); }

// Finds the known files that the new ones are.
class MoveFinder {
 public:
  MoveFinder(const Extraction& extraction, const FilesSettings& source, std::span<const ObjectInfo> listed)
      : extraction_(extraction),
        lake_(*extraction.lake),
        source_(source),
        listed_(listed),
        record_(lake_.runs.database(), extraction.pipeline) {}

  // Adds them to `known`, under their new URIs. One that has taken a known file's place is loaded again, as
  // that.
  Status follow(std::span<raw::Page> pages, Known& known) {
    std::vector<KnownFiles::Move> moves;
    for (raw::Page& page : pages) {
      if (known.contains(page.url) && known.at(page.url).checksum == page.checksum) continue;
      auto earlier = TRY(find(page));
      if (!earlier && (!known.contains(page.url) || known.at(page.url).page == 0))
        page.absorbs = TRY(find_repacked(page));
      if (!earlier) continue;
      if (!TRY(record_.versions_of(page.url)).empty()) {
        page.absorbs = {earlier->run_id, earlier->page};
        continue;
      }
      moves.push_back({earlier->uri, page.url, !has_same_folders(earlier->uri, page.url)});
      if (moves.back().is_stale) earlier->checksum.clear();
      earlier->uri = page.url;
      known[page.url] = *std::move(earlier);
    }
    if (moves.empty()) return {};
    log::info(
        "{} has moved to {}, and is not new{}", shown(moves[0].from), shown(moves[0].to),
        moves.size() == 1 ? "" : fmt::format("; likewise {}", count_of(std::ssize(moves) - 1, "other file")));
    // After a crash between the two, the next run finds the same moves.
    TRY(rewrite_manifests(moves));
    return record_.move(moves);
  }

 private:
  bool has_same_folders(const std::string& one, const std::string& other) const {
    return folders_above(source_, one) == folders_above(source_, other);
  }

  // The known files with that checksum that are no longer where they were. A copy is a new file.
  Result<std::vector<CrawledFile>> vanished_with(const std::string& checksum) const {
    std::vector<CrawledFile> files;
    for (const std::string& uri : TRY(record_.uris_with(checksum))) {
      if (std::ranges::binary_search(listed_, uri, {}, &ObjectInfo::uri) ||
          (!files.empty() && files.back().uri == uri))
        continue;
      const Known latest = TRY(lake_.runs.known_files(extraction_.pipeline, extraction_.slot.start, {uri}));
      if (!latest.contains(uri) || latest.at(uri).checksum != checksum) continue;
      if (failed_with(lake_.store.stat(uri), ErrorKind::kNotFound)) files.push_back(latest.at(uri));
    }
    return files;
  }

  Result<std::optional<CrawledFile>> find(const raw::Page& page) {
    if (!vanished_.contains(page.checksum)) vanished_[page.checksum] = TRY(vanished_with(page.checksum));
    std::vector<CrawledFile>& candidates = vanished_[page.checksum];
    // Under other folders, the same bytes may well be another day's, unless they were written at the same
    // time.
    auto same = std::ranges::find_if(
        candidates, [&](const CrawledFile& one) { return has_same_folders(one.uri, page.url); });
    if (same == candidates.end() && !page.stamp.empty() && !is_s3(page.url))
      same = std::ranges::find(candidates, page.stamp, &CrawledFile::stamp);
    if (same == candidates.end()) return std::nullopt;
    CrawledFile file = std::move(*same);
    candidates.erase(same);
    return file;
  }

  // The known file that gzip or zstd has packed or unpacked into this one, and so removed.
  Result<std::optional<raw::PageRef>> find_repacked(const raw::Page& page) const {
    const std::string plain =
        page.url.substr(0, page.url.size() - extension_of(compression_of(page.url)).size());
    std::vector<std::string> uris{plain};
    if (plain == page.url) uris = {plain + ".gz", plain + ".zst"};
    for (const auto& [uri, file] :
         TRY(lake_.runs.known_files(extraction_.pipeline, extraction_.slot.start, uris))) {
      if (file.page > 0 && std::ranges::contains(uris, uri) &&
          failed_with(lake_.store.stat(uri), ErrorKind::kNotFound))
        return raw::PageRef{file.run_id, file.page};
    }
    return std::nullopt;
  }

  // So that a replay, and lineage, find the files.
  Status rewrite_manifests(std::span<const KnownFiles::Move> moves) const {
    std::map<std::string, std::map<std::int64_t, std::string>> by_crawl;
    for (const KnownFiles::Move& move : moves) {
      for (const CrawledFile& version : TRY(record_.versions_of(move.from))) {
        if (version.page > 0) by_crawl[version.run_id][version.page] = move.to;
      }
    }
    for (const auto& [run_id, uris] : by_crawl) {
      const raw::Folder folder(lake_.store, lake_.warehouse + "/" + TRY(lake_.runs.find(run_id))->folder);
      raw::Manifest manifest = TRY(folder.read_manifest());
      for (const auto& [page, uri] : uris) manifest.pages.at(page - 1).url = uri;
      TRY(folder.write_manifest(manifest));
    }
    return {};
  }

  const Extraction& extraction_;
  const TableContext& lake_;
  const FilesSettings& source_;
  const std::span<const ObjectInfo> listed_;
  const KnownFiles record_;
  std::map<std::string, std::vector<CrawledFile>> vanished_;  // by checksum
};

}  // namespace

Result<std::vector<raw::Page>> pages_for_all(const Extraction& extraction,
                                             std::span<const ObjectInfo> files) {
  const TableContext& lake = *extraction.lake;
  std::vector<raw::Page> pages(files.size());
  const std::size_t readers = files.size() < core_count() ? core_count() : 1;
  TRY(parallel_for(files.size(), [&](std::size_t i) -> Status {
    wait_out_tick(files[i]);
    const auto file = TRY(lake.store.open(files[i].uri));
    const std::string checksum = TRY(checksum_of(*file, readers));
    pages[i] = {.url = files[i].uri,
                .time = lake.clock.now(),
                .size = file->size(),
                .checksum = checksum,
                .stamp = stamp_of(files[i])};
    return {};
  }));
  return pages;
}

Result<std::vector<raw::Page>> pages_for_new(const Extraction& extraction, const FilesSettings& source,
                                             std::span<const ObjectInfo> files) {
  const RunStore& runs = extraction.lake->runs;
  Known known = TRY(runs.known_files(extraction.pipeline, extraction.slot.start,
                                     {std::from_range, std::views::transform(files, &ObjectInfo::uri)}));
  std::map<std::string, bool> wanted_crawls;
  const auto is_wanted_again = [&](const CrawledFile& file) -> Result<bool> {
    if (!extraction.is_asked_for_again) return false;
    if (!wanted_crawls.contains(file.run_id))
      wanted_crawls[file.run_id] = TRY(extraction.is_asked_for_again(file.run_id));
    return wanted_crawls.at(file.run_id);
  };

  std::vector<ObjectInfo> to_read;
  for (const ObjectInfo& file : files) {
    const auto earlier = known.find(file.uri);
    const bool is_same =
        earlier != known.end() && !earlier->second.stamp.empty() && earlier->second.stamp == stamp_of(file);
    if (!is_same || TRY(is_wanted_again(earlier->second))) to_read.push_back(file);
  }
  std::vector<raw::Page> pages = TRY(pages_for_all(extraction, to_read));
  if (extraction.previous) TRY(MoveFinder(extraction, source, files).follow(pages, known));

  std::vector<raw::Page> wanted;
  std::vector<CrawledFile> touched;
  for (raw::Page& page : pages) {
    if (const auto found = known.find(page.url); found != known.end()) {
      CrawledFile& earlier = found->second;
      if (earlier.checksum != page.checksum) {
        if (earlier.page > 0) log::info("{} has changed, and is loaded again", shown(page.url));
      } else if (!TRY(is_wanted_again(earlier))) {
        if (std::exchange(earlier.stamp, page.stamp) != page.stamp) touched.push_back(earlier);
        continue;
      }
      page.replaces = {earlier.run_id, earlier.page};
    }
    wanted.push_back(std::move(page));
  }
  TRY(KnownFiles(runs.database(), extraction.pipeline).restamp(touched));
  return wanted;
}

}  // namespace tarn
