#pragma once

// Turning schedules, and people's requests, into jobs.

#include <optional>
#include <string>
#include <vector>

#include "lake/lake.h"

namespace tarn::scheduler {

// Maintenance and backups are system jobs: each is scheduled like a pipeline of this name, which no file can
// have.
constexpr auto kMaintenance = "_upkeep";
constexpr auto kBackup = "_backup";

inline bool is_system_job(std::string_view name) { return name == kMaintenance || name == kBackup; }

constexpr auto kWaitsForBudget = "waiting for its API's budget to return";

// Adds jobs for the slots that have ended since the last call: the latest, and with `catchup` all. Returns
// when to call again. Any number of servers may. An `@every` pipeline gets a job only while it has none.
Result<Timestamp> plan(const Lake& lake, const Pipeline& pipeline);
// The first maintenance waits for its time, and the first backup does not.
Result<Timestamp> plan_system_job(const Lake& lake, const std::string& system_job, const Schedule& schedule);
// For who has done by hand what the server has failed at.
Status forget_failures(const Lake& lake, const std::string& system_job);

// Asks for a run at once, even of a paused pipeline. Returns its slot.
Result<Timestamp> ask_for_run(const Lake& lake, const Pipeline& pipeline, std::optional<Timestamp> slot,
                              bool recrawl);

// Whether the job is to take an `@every` pipeline to the present, whichever slot that is when it starts.
Result<bool> runs_to_present(const Lake& lake, const Pipeline& pipeline, const Job& job);

// A leader's streams follow it, and are resumed with it. kUsage for one stream of a log.
Status set_paused(const Lake& lake, const Pipeline& pipeline, bool paused);

// Adds jobs for the newest few of these stale crawls. The rest follow as those end, so a query that can no
// longer run does not fail once for each slot of its history.
Status plan_refresh(const Lake& lake, const Pipeline& pipeline, const std::vector<CrawlRecord>& stale);

// Whether it is too late for a crawl of this slot, which has not been made, to be of any use.
bool has_passed(const Pipeline& pipeline, Slot slot, Timestamp now);

// It names the lock that a job's server holds while running it.
std::string job_name(const Job& job);

}  // namespace tarn::scheduler
