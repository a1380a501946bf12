#include "scheduler/job_outcome.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "run/slots.h"
#include "scheduler/graph.h"
#include "scheduler/planner.h"

namespace tarn::scheduler {
namespace {

using namespace std::chrono_literals;

// With jitter, so that the jobs of one outage do not all return together. `period` is that of `@every`.
Duration backoff(const SchedulerSettings& settings, std::optional<Duration> period, std::int64_t failures) {
  constexpr std::int64_t kMaxDoublings = 6;
  Duration longest =
      period.value_or(settings.retry_delay) * (std::int64_t{1} << std::min(failures, kMaxDoublings));
  if (period) longest = std::min(longest, std::max<Duration>(*period, 1min));
  return std::chrono::floor<Duration>(longest * (0.75 + random_fraction() / 4));
}

std::string_view stage_left(const CrawlRecord* crawl) {
  if (!crawl || crawl->status != CrawlStatus::kComplete) return "crawl";
  return crawl->signalled ? "load" : "signal";
}

// Null if its file is gone or broken.
const Pipeline* pipeline_of(const PipelineSet& pipelines, const Job& job) {
  const auto file = pipelines.find(job.pipeline);
  return file != pipelines.end() && *file->second ? &**file->second : nullptr;
}

// A job that runs to the present is given the slot at which it has stopped, so that its error stands until a
// run has got past there.
Status move_to_last_try(const Lake& lake, const Pipeline& pipeline, Job& job) {
  if (!TRY(runs_to_present(lake, pipeline, job)) || job.was_asked_for()) return {};
  const auto last = TRY(lake.runs.last_begun_before(job.pipeline, Timestamp::max()));
  const bool is_own = last && !last->is_finished() &&
                      (last->status == CrawlStatus::kUnfinished || last->started_at >= job.due_at);
  const Timestamp slot = is_own ? last->slot : choose_slot(lake, pipeline, {}).value_or(job.slot.start);
  return lake.runs.database().transaction([&]() -> Status {
    const auto stored = TRY(lake.jobs.find(job.pipeline, job.slot.start));
    if (!stored || stored->revision != job.revision || TRY(lake.jobs.find(job.pipeline, slot))) return {};
    Job moved = job;
    moved.slot = pipeline.slot_at(slot);
    // Its lock has the old slot's name, so no other server may find it due before its outcome is recorded.
    moved.due_at = lake.clock.now() + *pipeline.schedule->period();
    TRY(lake.jobs.remove(job));
    TRY(lake.jobs.add(moved));
    moved.revision = TRY(lake.jobs.find(job.pipeline, slot)).value_or(moved).revision;
    job = std::move(moved);
    return {};
  });
}

Status finish(const Lake& lake, const PipelineSet& pipelines, const Job& job) {
  return lake.runs.database().transaction([&]() -> Status {
    TRY(lake.jobs.remove(job));
    TRY(lake.jobs.forget_given_up(job.pipeline));
    return wake_dependents(lake, pipelines, job);
  });
}

}  // namespace

Status wait_until(const Lake& lake, Job job, Timestamp time, std::string reason) {
  const Timestamp now = lake.clock.now();
  const Duration patience = lake.project.scheduler.give_up_after;
  if (!job.deadline) job.deadline = now + patience;
  if (now >= *job.deadline) {
    return give_up(lake, std::move(job),
                   fmt::format("{} have passed: {}", format_duration(patience), reason));
  }
  job.state = Job::State::kWaiting;
  job.due_at = std::min(time, *job.deadline);
  job.reason = std::move(reason);
  return lake.jobs.update(job);
}

Status give_up(const Lake& lake, Job job, const std::string& reason) {
  log::warn("{} is given up, as {}", run_name(job.pipeline, job.slot.start), reason);
  job.state = Job::State::kGivenUp;
  job.reason = reason;
  if (job.error.empty()) {
    job.error = fmt::format("{} was given up, as {}", run_name(job.pipeline, job.slot.start), reason);
  }
  return lake.jobs.update(job);
}

Status wake_dependents(const Lake& lake, const PipelineSet& pipelines, const Job& job) {
  const Pipeline* pipeline = pipeline_of(pipelines, job);
  if (!pipeline) return {};
  std::set<std::string> woken;
  for (const Pipeline* dependent : dependents_of(pipelines, *pipeline)) {
    if (dependent->leader() != pipeline->name) {
      woken.insert(dependent->name);
      continue;
    }
    for (const Pipeline* reader : dependents_of(pipelines, *dependent)) woken.insert(reader->name);
  }
  for (const auto& [name, file] : pipelines) {
    if (pipeline->awaits_discovery && *file && (*file)->mentions(pipeline->name)) woken.insert(name);
  }
  for (const std::string& name : woken) TRY(lake.jobs.hasten(name, lake.clock.now(), false));
  return {};
}

Status record_outcome(const Lake& lake, const PipelineSet& pipelines, Job job, const Status& outcome) {
  if (outcome) return finish(lake, pipelines, job);
  const Timestamp now = lake.clock.now();
  const Pipeline* pipeline = pipeline_of(pipelines, job);
  const auto period = pipeline && pipeline->schedule ? pipeline->schedule->period() : std::nullopt;
  const Duration pause = backoff(lake.project.scheduler, period, job.failures);
  if (period) TRY(move_to_last_try(lake, *pipeline, job));
  // Most of its streams may be loaded all the same.
  if (pipeline && pipeline->is_leader()) TRY(wake_dependents(lake, pipelines, job));
  // It may be an earlier run of a chain that was stopped.
  const std::vector<CrawlRecord> unfinished = TRY(lake.runs.unfinished(job.pipeline));
  const auto own = std::ranges::find(unfinished, job.slot.start, &CrawlRecord::slot);

  if (failed_with(outcome, ErrorKind::kPostponed)) {
    Timestamp resume_at;
    for (const CrawlRecord& crawl : unfinished) {
      if (crawl.postponed && (own == unfinished.end() || crawl.slot == job.slot.start)) {
        resume_at = std::max(resume_at, crawl.resume_at);
      }
    }
    log::info("{}", outcome.error().message);
    job.error.clear();
    if (resume_at <= now) resume_at = now + pause;
    // Or each of a long backfill's jobs would be started only to be postponed, and would use up its patience.
    TRY(lake.jobs.hold_back(job.pipeline, resume_at, kWaitsForBudget));
    return wait_until(lake, std::move(job), resume_at, kWaitsForBudget);
  }
  ++job.failures;
  job.error = outcome.error().message;
  log::error("{}; trying again in {}", job.error,
             format_duration(std::chrono::ceil<std::chrono::seconds>(pause)));
  const std::string_view stage = is_system_job(job.pipeline)
                                     ? std::string_view(job.pipeline).substr(1)
                                     : stage_left(own == unfinished.end() ? nullptr : &*own);
  std::string reason = fmt::format("its {} has failed {}", stage, count_of(job.failures, "time"));
  return wait_until(lake, std::move(job), now + pause, std::move(reason));
}

}  // namespace tarn::scheduler
