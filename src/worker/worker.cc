#include "worker/worker.h"

#include <thread>

#include "base/log.h"
#include "base/text.h"
#include "http/fenced_client.h"
#include "queue/leased_store.h"
#include "run/extraction.h"
#include "run/slots.h"
#include "storage/local_store.h"
#include "worker/job_plan.h"

namespace tarn {
namespace {

using namespace std::chrono_literals;
using State = queue::JobStatus::State;

// A page that has been fetched is held this long for Redis to come back.
constexpr Duration kRedisPatience = 20s;
constexpr Duration kIdlePause = 100ms;

void note(const Status& status) {
  if (!status) log::debug("{}", status.error().message);
}

}  // namespace

Worker::Worker(const Project& project, std::string id)
    : project_(project),
      id_(std::move(id)),
      store_(make_store(project.s3)),
      client_(http::make_client()),
      redis_(project.queue->address, kRedisPatience),
      queue_(redis_, *project.queue),
      values_(redis_) {}

Status Worker::run(bool until_idle) {
  log::info("{} is waiting for jobs at {}", id_, project_.queue->address.text());
  const std::jthread heart([this](const std::stop_token& stop) {
    beat();
    while (sleep_unless_stopped(std::min<Duration>(queue_.settings().lease / 4, 5s), stop)) beat();
  });
  while (true) {
    const auto had_job = take_turn();
    if (!until_idle && failed_with(had_job, ErrorKind::kTransient)) {
      log::warn("{}", had_job.error().message);
      continue;
    }
    if (TRY(had_job)) continue;
    if (until_idle) {
      const queue::QueueFacts facts = TRY(queue_.facts());
      if (facts.waiting + facts.leased == 0) return leave(), Status();
    }
    std::this_thread::sleep_for(kIdlePause);
  }
}

void Worker::beat() {
  const std::scoped_lock lock(mutex_);
  if (has_left_) return;
  note(queue_.announce(id_));
  if (lease_) note(queue_.renew(*lease_));
}

void Worker::leave() {
  const std::scoped_lock lock(mutex_);
  has_left_ = true;
  if (lease_) note(queue_.put_off(*lease_, {}, {}, false));
  note(queue_.announce(id_, false));
}

Result<bool> Worker::take_turn() {
  std::optional<queue::Lease> lease;
  if (const std::scoped_lock lock(mutex_); !has_left_) lease = lease_ = TRY(queue_.claim(id_));
  if (!lease) return false;
  note(queue_.announce(id_));  // whoever sees the job running must see its worker too

  queue::JobStatus status{.worker_id = id_};
  std::string plain_job_of;
  const Status outcome = crawl(*lease, status, plain_job_of);
  // If this fails the lease runs out, and the next worker finds what has landed.
  if (const Status told = report(*lease, outcome, status, plain_job_of); !told) {
    log::warn("{}: {}", excerpt(lease->run_id), told.error().message);
  }
  const std::scoped_lock lock(mutex_);
  lease_.reset();
  return true;
}

Status Worker::crawl(queue::Lease& lease, queue::JobStatus& status, std::string& plain_job_of) {
  queue::Job job = TRY(queue::Job::parse(lease.job));
  const JobPlan plan = TRY(plan_job(project_, job, lease.first_claimed_at));
  job.slot = plan.slot.start;
  lease.job = job.text();
  status.s3_path = plan.folder;
  const auto store = TRY(queue::open_leased_store(*store_, queue_, lease, plan.folder));
  if (!job.links) {
    TRY(claim_folder(*store, project_, job, plan));
    plain_job_of = job.endpoint;
  }

  const raw::Folder folder(*store, plan.folder);
  if (const auto manifest = folder.read_manifest(); !failed_with(manifest, ErrorKind::kNotFound)) {
    TRY(manifest);
    return make_durable(folder.uri());
  }
  if (lease.attempt > queue_.settings().attempts) {
    return fail("its worker has died {}; see their logs", count_of(lease.attempt - 1, "time"));
  }
  // The job may have waited until the API's present was no longer that of its slot.
  if (!job.force && plan.slot.end > plan.slot.start && !TRY(folder.has_pages())) {
    TRY(check_is_timely(plan.pipeline, plan.slot.start, system_clock().now()));
  }
  TRY(plan.pipeline.source->check());
  http::FencedClient client(*client_, [&](const http::Request&) { return queue_.renew(lease); });
  const budget::Gate gate(client, values_, system_clock(), project_.limits);
  const Extraction extraction = TRY(make_extraction(project_, plan.pipeline, plan.run_id, plan.slot, folder,
                                                    job.links.value_or(queue::CrawlLinks()), gate, *store_));
  Status crawled = plan.pipeline.source->crawl(extraction);
  if (failed_with(crawled, ErrorKind::kPostponed)) status.resume_at = gate.postponed_until();
  return crawled;
}

Status Worker::report(const queue::Lease& lease, const Status& outcome, queue::JobStatus status,
                      const std::string& plain_job_of) {
  const std::string name = excerpt(lease.run_id);
  if (outcome) {
    log::info("{}: finished in {}", name, printable(status.s3_path));
    status.state = State::kFinished;
    return queue_.end(lease, status, plain_job_of);
  }
  status.error = outcome.error().message;
  log::warn("{}: {}", name, status.error);
  if (status.resume_at) {
    status.state = State::kPostponed;
    return queue_.put_off(lease, status,
                          std::max<Duration>(*status.resume_at - system_clock().now(), kIdlePause), false);
  }
  if (failed_with(outcome, ErrorKind::kTransient) && lease.attempt < queue_.settings().attempts) {
    return queue_.put_off(lease, status, 500ms * (1 << std::min<std::int64_t>(lease.attempt, 7)), true);
  }
  status.state = State::kFailed;
  status.is_misuse = failed_with(outcome, ErrorKind::kUsage);
  return queue_.end(lease, status, "");
}

}  // namespace tarn
