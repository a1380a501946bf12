#pragma once

// What a pipeline's slots and its table have come to: the facts from which verdict.h judges it. The work is
// in proportion to its troubles, and not to its age.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "consistency/continuity.h"
#include "damage/damage_record.h"
#include "scheduler/backlog_watch.h"

namespace tarn::scheduler {

enum class SlotState : std::uint8_t {
  kDone,
  kCovered,
  kRunning,
  kWaiting,
  kFailed,
  kNotLoaded,
  kSkipped,
  kGap,
  kStale
};

struct SlotHealth {
  Timestamp start;
  SlotState state = SlotState::kGap;
  bool is_late = false;
  std::string run_id;
  std::optional<std::int64_t> rows;
};

struct Gap {
  Slot span;
  std::int64_t slots = 0;
};

std::int64_t count_slots(const std::vector<Gap>& gaps);

struct Failure {
  std::string run_id;  // empty if it failed before its crawl began
  std::string error;
  Timestamp slot;
  bool has_crawled = false;  // only a later stage has failed; known for a leader
};

// What the table on main, and the last manifest, say of a pipeline.
struct TableHealth {
  std::optional<std::int64_t> rows;
  std::string unreadable;  // the error, if some of this could not be found out
  std::optional<KnownDamage> damage;
  std::optional<Blocker> blocker;
  std::vector<CrawlRecord> missing;  // published, and not there
  std::vector<Timestamp> pruned;     // the slots of the first of those, if their raw pages are gone
  std::vector<CrawlRecord> stale;
  std::string edited_keys;   // since some of its rows were loaded
  std::int64_t rescued = 0;  // rows with a null for a value that did not fit
  bool was_rolled_back = false;
  bool holds_skipped = false;
  bool awaits_reset = false;           // it has no rows from after it yet
  std::optional<Timestamp> after_cap;  // the next slot, if `max_pages` has cut the last crawl short
  BacklogWatch::Reading log;           // of a leader that follows one
};

struct Health {
  bool is_paused = false;
  bool has_run = false;
  bool is_retrying =
      false;  // a job that has failed has not yet succeeded, though it may now only be postponed
  bool is_unplanned = false;            // no scheduler has yet seen its latest slot
  Slot latest;                          // finished slot, if it has a schedule
  std::optional<Timestamp> first_slot;  // that was crawled
  std::optional<Timestamp> first_late;  // the slot
  std::optional<Timestamp> fresh_until;
  std::optional<Duration> lag;   // of `@every`
  bool is_behind = false;        // by more than allowed_lag(), which is all that `@every` can lack
  bool is_paused_alone = false;  // a stream that its leader leaves out
  bool was_passed_by = false;    // a stream whose leader has crawled the latest slot, with it or without
  Ranges under_way;              // in microseconds; and the part of that which is running
  Ranges running;
  std::optional<Failure> failing;  // the newest failure, unless it is given up and a later run has succeeded
  TableHealth table;

  std::vector<Gap> gaps;  // no data, and nothing under way; oldest first
  std::vector<Gap> skipped;
  std::map<Timestamp, Failure> failures;
  std::map<Timestamp, std::string> not_loaded;  // the run ids of complete crawls that the table lacks
  std::vector<CrawlRecord> interrupted;         // with a stage left, no failure, and nobody at work on it
  std::vector<Job> waiting;
  std::vector<Job> backlog;  // whose data is missing, which the newest slot's first try is not yet
  std::vector<Job> awaiting_inputs;
  std::vector<SlotHealth> recent;
};

// How far behind an `@every` pipeline may be.
Duration allowed_lag(const Pipeline& pipeline);

// With the state of this many recent slots. `leader` is that of a stream's leader, or null.
Result<Health> assess(const Lake& lake, const Pipeline& pipeline, TableHealth table, std::int64_t slots,
                      const Health* leader = nullptr);

}  // namespace tarn::scheduler
