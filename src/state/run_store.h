#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/cron.h"
#include "base/ranges.h"
#include "state/run_archives.h"
#include "state/shared_values.h"

namespace tarn {

enum class CrawlStatus : std::uint8_t {
  kUnfinished,
  kComplete,
  kAbandoned,  // left unfinished for a recrawl
  kSkipped,    // given up: a visible gap
};

// One attempt at fetching a slot. Of a slot's complete crawls, the newest counts.
struct CrawlRecord {
  std::string run_id;
  std::string pipeline;
  Timestamp slot;
  std::string folder;  // within the warehouse
  Timestamp started_at;
  CrawlStatus status = CrawlStatus::kUnfinished;
  std::int64_t number = 0;  // in order of completion within the pipeline, from 1
  std::int64_t pages = 0;
  std::int64_t bytes = 0;
  // What the catalog was last seen to hold. The catalog's own record decides whether a stage runs.
  bool signalled = false;
  bool published = false;
  bool superseded = false;  // by a later slot, in mode overwrite
  std::optional<std::int64_t> rows;
  std::string error;  // of the last attempt at any stage
  bool postponed = false;
  Timestamp resume_at;  // when its budget returns, if that is known
  Timestamp slot_end;
  bool is_window = false;     // it covers several slots
  std::string parent_folder;  // of the crawl whose records were its for_each items, or that it adds items to
  std::string pipeline_id;    // PipelineIdentity::id, which tables know it by; set once it has a number
  std::string reads_at;       // for one load: the commit that its query reads, in place of the manifest's

  Slot span() const { return {slot, slot_end}; }
  // The first slot that can follow it, even if it has no length.
  Timestamp next_slot() const { return std::max<Timestamp>(slot_end, slot + std::chrono::milliseconds(1)); }
  bool is_finished() const { return status == CrawlStatus::kComplete && signalled && published; }
};

// A user's file, and the page of a crawl that it became.
struct CrawledFile {
  std::string uri;
  std::string checksum;
  std::string run_id;
  std::int64_t page = 0;
  std::string stamp;  // as in raw::Page. It only saves reading the file, and is not in the state's log
};

// What Tarn remembers of runs. Unless a method says otherwise, it recalls the archived crawls that it needs.
// Thread-safe, and shared between processes.
class RunStore final : public SharedValues {
 public:
  static Result<RunStore> open(Database& database, RunArchives::Reader read_archive = nullptr);

  Database& database() const { return *database_; }
  const RunArchives& archives() const { return archives_; }
  // Random, and fixed when the database is created. Crawl numbers mean something only together with it.
  const std::string& id() const { return id_; }

  // Abandons the slot's unfinished crawl, if it has one. kConflict if it and a window would overlap.
  Status begin(const CrawlRecord& crawl) const;
  // Gives the crawl its number.
  Status complete(CrawlRecord& crawl, const std::vector<CrawledFile>& files) const;
  // Only while holding the run's lock; mark_published() needs none.
  Status save(const CrawlRecord& crawl) const;
  Status mark_published(const std::string& run_id, std::optional<std::int64_t> rows) const;

  Result<std::optional<CrawlRecord>> find(const std::string& run_id) const;
  // Oldest first.
  Result<std::vector<CrawlRecord>> of_slot(const std::string& pipeline, Timestamp slot) const;
  // Newest first, and none that is archived. An empty `pipeline` stands for all.
  Result<std::vector<CrawlRecord>> recent(const std::string& pipeline, std::int64_t limit) const;
  // Likewise those with a slot in [from, to), in slot order.
  Result<std::vector<CrawlRecord>> recent_between(const std::string& pipeline, Timestamp from,
                                                  Timestamp to) const;
  // Every crawl, of one pipeline or of each in turn, newest first. Archived ones are read, and stay archived.
  Result<std::vector<CrawlRecord>> all(const std::string& pipeline,
                                       RunArchives::Damage* damage = nullptr) const;
  // The newest crawl of each slot that has a stage left to do, in slot order.
  Result<std::vector<CrawlRecord>> unfinished(const std::string& pipeline) const;
  // Every complete crawl with a slot in [from, to), in slot order.
  Result<std::vector<CrawlRecord>> complete_between(const std::string& pipeline, Timestamp from,
                                                    Timestamp to) const;
  // The crawl that counts for the greatest slot before `slot`.
  Result<std::optional<CrawlRecord>> last_before(const std::string& pipeline, Timestamp slot) const;
  // Every crawl with a slot in [from, to), in slot order.
  Result<std::vector<CrawlRecord>> between(const std::string& pipeline, Timestamp from, Timestamp to) const;
  Result<std::optional<CrawlRecord>> window_over(const std::string& pipeline, Timestamp time) const;
  Result<std::vector<CrawlRecord>> skipped(const std::string& pipeline) const;
  // One for each slot that has no other crawl to count.
  Result<std::vector<CrawlRecord>> skipped_slots(const std::string& pipeline) const;
  // Those of these numbers that count.
  Result<std::vector<CrawlRecord>> counting_numbered(const std::string& pipeline, std::int64_t first,
                                                     std::int64_t last) const;
  // Every crawl that was ever complete, in slot order.
  Result<std::vector<CrawlRecord>> numbered(const std::string& pipeline) const;
  // The crawls that count, and of whose parent's slots one has been crawled again since.
  Result<std::vector<CrawlRecord>> behind_parent(const std::string& pipeline,
                                                 const std::string& parent) const;
  // Of any status.
  Result<std::optional<CrawlRecord>> last_begun_before(const std::string& pipeline, Timestamp slot) const;
  // The crawl of the greatest slot that is finished; and of the greatest that is either finished or failed.
  Result<std::optional<CrawlRecord>> last_finished(const std::string& pipeline) const;
  Result<std::optional<CrawlRecord>> last_outcome(const std::string& pipeline) const;
  Result<std::int64_t> last_number(const std::string& pipeline) const;
  Result<std::optional<Timestamp>> first_slot(const std::string& pipeline,
                                              Timestamp from = Timestamp::min()) const;
  // The stretches of time whose runs are finished, in order. They are kept merged, so they are few.
  Result<std::vector<Slot>> coverage(const std::string& pipeline) const;

  // One for each attempt at a run. Of many, the first and the latest are kept.
  Status add_journal(const std::string& run_id, const std::string& journal) const;
  Result<std::vector<std::string>> journals(const std::string& run_id) const;
  // Deletes those of the finished runs that began before this time. Returns how many.
  Result<std::int64_t> prune_journals(Timestamp before, bool dry_run) const;

  // The latest version of each of `uris` that a counting crawl of another slot has taken.
  Result<std::map<std::string, CrawledFile>> known_files(const std::string& pipeline, Timestamp other_than,
                                                         const std::vector<std::string>& uris) const;
  // Every version of a file that was taken before this crawl.
  Result<std::vector<CrawledFile>> earlier_versions(const CrawlRecord& crawl, const std::string& uri) const;

  // After a crawl has replaced all rows, the files that others took are no longer in the table.
  Status forget_files_before(const CrawlRecord& crawl) const;

  // A cache of what a query reads for each slot. `digest` stands for all else that decides it.
  Result<std::map<Timestamp, std::string>> read_sets(const std::string& pipeline,
                                                     const std::string& digest) const;
  Status keep_read_sets(const std::string& pipeline, const std::string& digest,
                        const std::map<Timestamp, std::string>& by_slot) const;

  Result<std::string> value(const std::string& key) const override;
  Status update(const std::string& key, const std::function<Status(std::string&)>& change) const override;
  Result<std::unique_ptr<Lock>> lock_value(const std::string& key) const override {
    return database_->lock(key, LockMode::kExclusive, nullptr);
  }
  Result<std::map<std::string, std::string>> values_starting(const std::string& prefix) const;

  // For a project that has moved. Returns the crawls that had such files.
  Result<std::set<std::string>> move_files(const std::string& old_prefix,
                                           const std::string& new_prefix) const;

 private:
  RunStore(Database& database, RunArchives::Reader read_archive)
      : database_(&database), archives_(database, std::move(read_archive)) {}
  Result<std::vector<CrawlRecord>> select(std::string_view condition,
                                          const std::vector<SqlValue>& parameters) const;
  Status note_change(const CrawlRecord& crawl) const;

  Database* database_;
  RunArchives archives_;
  std::string id_;
};

Ranges numbers_of(std::span<const CrawlRecord> crawls);

// Of complete crawls in slot order, those that count.
std::vector<CrawlRecord> counting(const std::vector<CrawlRecord>& crawls);

}  // namespace tarn
