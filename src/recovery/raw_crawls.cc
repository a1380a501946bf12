#include "recovery/raw_crawls.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/text.h"
#include "run/leader.h"
#include "run/slots.h"

namespace tarn {
namespace {

struct Candidate {
  CrawlRecord crawl;
  std::optional<raw::Manifest> manifest;
};

// From "raw/PIPELINE/ds=.../hr=.../min=.../RUN_ID".
std::optional<CrawlRecord> unfinished_crawl_in(const RawCrawl& raw) {
  const std::vector<std::string_view> parts = split(raw.folder, '/');
  const std::string_view run_id = parts.back();
  const auto second = parse_date_time(run_id.substr(0, 15), "%Y%m%dT%H%M%S");
  const auto millis =
      run_id.size() > 18 ? parse_integer("1" + std::string(run_id.substr(15, 3))) : std::nullopt;
  if (parts.size() != 6 || !second || !millis) return std::nullopt;
  const Timestamp slot = from_micros(second->micros) + std::chrono::milliseconds(*millis - 1000);
  return CrawlRecord{std::string(run_id), std::string(parts[1]), slot, raw.folder, raw.modified};
}

Result<std::optional<Candidate>> candidate_in(const Lake& lake, const RawCrawl& raw) {
  if (!raw.is_complete) {
    const auto crawl = raw.is_job ? std::nullopt : unfinished_crawl_in(raw);
    return crawl ? std::optional(Candidate{*crawl}) : std::nullopt;
  }
  raw::Manifest manifest = TRY(lake.folder_of({.folder = raw.folder}).read_manifest());
  // A copy that a reset made counts only once the reset has taken effect, and then it is in the log.
  if (manifest.restart_at.has_value()) return std::nullopt;
  const CrawlRecord crawl{.run_id = manifest.run_id,
                          .pipeline = manifest.pipeline,
                          .slot = manifest.slot.start,
                          .folder = raw.folder,
                          .started_at = manifest.finished_at,
                          .slot_end = manifest.slot.end};
  return Candidate{crawl, std::move(manifest)};
}

Status begin_again(const Lake& lake, Candidate& candidate) {
  CrawlRecord& crawl = candidate.crawl;
  const auto pipeline = lake.project.pipeline(crawl.pipeline);
  if (pipeline && !candidate.manifest) {
    const auto usual = new_crawl(lake, *pipeline, crawl.slot, {});
    crawl.slot_end = usual ? usual->slot_end : pipeline->slot_at(crawl.slot).end;
  }
  crawl.is_window = pipeline && pipeline->schedule && pipeline->slot_at(crawl.slot).end < crawl.slot_end;
  if (const Status begun = lake.runs.begin(crawl); !failed_with(begun, ErrorKind::kConflict)) return begun;
  // It was a slot of an earlier schedule.
  crawl.is_window = false;
  return lake.runs.begin(crawl);
}

// A merge starts over from a cursor that has gone wrong, but takes no harm from a row that comes twice.
bool starts_where_it_ends(const raw::Manifest& next, const raw::Manifest& before) {
  if (next.cursor_definition && next.cursor_definition->merges) return true;
  return std::ranges::all_of(before.end_cursors, [&](const auto& item) {
    const auto found = next.start_cursors.find(item.first);
    const raw::CursorState start = found == next.start_cursors.end() ? raw::CursorState() : found->second;
    return before.restart_at.has_value()
               ? start.value == before.restart_at
               : start.value == item.second.value && start.resume_at == item.second.resume_at;
  });
}

// Otherwise it has records that a known crawl has too.
Result<bool> fits_into_chain(const Lake& lake, const CrawlRecord& crawl, const raw::Manifest& manifest) {
  if (manifest.cursor_field.empty()) return true;
  const auto before = TRY(lake.runs.last_before(crawl.pipeline, crawl.slot));
  if (before && !starts_where_it_ends(manifest, TRY(lake.folder_of(*before).read_manifest()))) return false;
  const auto later = TRY(lake.runs.recent_between(crawl.pipeline, crawl.next_slot(), Timestamp::max()));
  const auto next = std::ranges::find(later, CrawlStatus::kComplete, &CrawlRecord::status);
  return next == later.end() || starts_where_it_ends(TRY(lake.folder_of(*next).read_manifest()), manifest);
}

}  // namespace

Result<std::vector<RawCrawl>> find_raw_crawls(const Lake& lake) {
  std::map<std::string, RawCrawl> folders;
  std::set<std::string> begun;
  for (const ObjectInfo& file : TRY(lake.store.list(lake.project.warehouse + "/raw"))) {
    const std::string path = file.uri.substr(lake.project.warehouse.size() + 1);
    const std::string folder = path.substr(0, path.rfind('/'));
    const std::string_view name = base_name(path);
    RawCrawl& crawl = folders.try_emplace(folder, folder).first->second;
    crawl.modified = std::max(crawl.modified, file.modified);
    crawl.is_complete |= name == "_manifest.json";
    crawl.is_job |= name == "_job.json";
    if (crawl.is_complete || name == "_request.json") begun.insert(folder);
  }
  std::vector<RawCrawl> crawls;
  crawls.reserve(begun.size());
  for (const std::string& folder : begun) crawls.push_back(std::move(folders.at(folder)));
  return crawls;
}

Result<Adopted> adopt_crawls(const Lake& lake, const std::vector<RawCrawl>& found, const Adoption& adoption) {
  std::map<std::string, CrawlStatus> known;
  RunArchives::Damage lost_archives;
  for (const CrawlRecord& crawl : TRY(lake.runs.all("", &lost_archives))) known[crawl.folder] = crawl.status;
  std::vector<Candidate> candidates;
  for (const RawCrawl& raw : found) {
    const auto status = known.find(raw.folder);
    if (status != known.end() && (status->second != CrawlStatus::kUnfinished || !raw.is_complete)) continue;
    auto candidate = TRY(candidate_in(lake, raw));
    if (candidate && (!raw.is_job || adoption.jobs.contains(candidate->crawl.run_id))) {
      candidates.push_back(std::move(*candidate));
    }
  }
  std::ranges::stable_sort(candidates, {}, [](const Candidate& one) { return one.crawl.started_at; });

  Adopted adopted;
  std::vector<const raw::Manifest*> leaders;
  for (Candidate& candidate : candidates) {
    const auto recorded = lake.runs.find(candidate.crawl.run_id);
    if (failed_with(recorded, ErrorKind::kDamaged)) continue;  // it is among those of a lost archive
    if (TRY(recorded)) {
      if ((*recorded)->status != CrawlStatus::kUnfinished) continue;
      candidate.crawl = **recorded;
    } else {
      if (candidate.manifest && !TRY(fits_into_chain(lake, candidate.crawl, *candidate.manifest))) {
        adopted.strays.push_back(candidate.crawl.folder);
        if (adoption.must_fit) continue;
      }
      TRY(within(candidate.crawl.folder, begin_again(lake, candidate)));
    }
    if (!candidate.manifest) continue;
    TRY(record_complete(lake.runs, candidate.crawl, *candidate.manifest));
    adopted.complete.push_back(std::move(candidate.crawl));
    if (!candidate.manifest->streams.empty()) leaders.push_back(&*candidate.manifest);
  }
  // A leader may have died with its manifest written, and its streams' not yet.
  for (const raw::Manifest* leader : leaders) TRY(deal_out(lake, *leader));
  return adopted;
}

}  // namespace tarn
