#pragma once

#include <condition_variable>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <stop_token>
#include <string>

#include "scheduler/health_check.h"
#include "scheduler/pipeline_files.h"
#include "scheduler/runner.h"

namespace tarn::scheduler {

// Runs a lake unattended. All that it must remember is in the state store, so it may be stopped at any
// moment, and several may share a lake: a job is run by whoever takes its lock.
class Scheduler {
 public:
  // The arguments must outlive it.
  Scheduler(Lake lake, PipelineFiles& files, Runner& runner, StaleElsewhere elsewhere = nullptr);
  // Ends the jobs in hand. They are taken up again where they were.
  ~Scheduler();

  // Plans, raises alerts, and starts the jobs that are due. Returns how many it has started.
  Result<std::size_t> step();
  // Until the jobs in hand have ended.
  void wait_for_jobs();

  // Steps every second, when a slot comes due, and whenever a job ends. Once stopped, it gives the jobs in
  // hand a little time.
  void run(const std::stop_token& stop);

 private:
  struct Running {
    std::string pipeline;
    bool is_fresh;
    std::future<void> work;
  };

  Status notice_edits(PipelineSet current);
  Status plan_due_slots();
  std::set<std::string> take_ended();
  Duration time_to_next_step(Timestamp last_step) const;
  Status review(const std::set<std::string>& changed);
  Status act_on(const std::string& name, const Verdict& verdict);
  Result<std::size_t> start_due_jobs(const std::set<std::string>& ended);
  std::size_t busy_workers() const;
  bool is_backing_up() const;
  bool has_room_for(const Job& job) const;
  Result<bool> try_to_start(const Job& candidate);
  void work_on(const Job& job, const PipelineSet& pipelines);

  const Lake lake_;
  PipelineFiles& files_;
  Runner& runner_;
  HealthCheck health_;
  PipelineSet pipelines_;
  std::map<std::string, Timestamp> next_plan_;
  std::map<std::string, Timestamp> unwell_since_;
  Timestamp next_review_;    // of every pipeline
  Timestamp next_delivery_;  // after the webhook has failed

  std::mutex mutex_;
  std::condition_variable_any job_ended_;
  std::set<std::string> changed_;  // pipelines whose jobs have ended since the last step
  std::stop_source ending_;
  std::list<Running> running_;
};

}  // namespace tarn::scheduler
