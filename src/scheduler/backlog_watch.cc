#include "scheduler/backlog_watch.h"

#include "base/log.h"

namespace tarn::scheduler {
namespace {

using namespace std::chrono_literals;

// A little less than the time between the scheduler's reviews, so that each of them asks.
constexpr auto kKept = 9s;

std::optional<Backlog> measure(const std::string& name, const Source& source, const raw::Manifest& last) {
  Result<Backlog> backlog = source.backlog(last);
  if (backlog) return *std::move(backlog);
  log::debug("cannot tell how much log is held for {}: {}", name, backlog.error().message);
  return std::nullopt;
}

}  // namespace

void BacklogWatch::ask(const Pipeline& leader, const std::string& chain,
                       std::shared_ptr<const raw::Manifest> last) {
  const std::scoped_lock lock(mutex_);
  Watch& watch = watches_[chain];
  if (watch.question.valid()) {
    if (Steady::now() < watch.asked_at + kKept || watch.question.wait_for(0s) != std::future_status::ready)
      return;
    watch.before = {watch.question.get()};
  }
  watch.asked_at = Steady::now();
  watch.question =
      std::async(std::launch::async, [name = leader.name, source = leader.source, last = std::move(last)] {
        return measure(name, *source, *last);
      });
}

BacklogWatch::Reading BacklogWatch::read(const std::string& chain, Duration patience) {
  std::unique_lock lock(mutex_);
  if (!watches_.contains(chain)) return {};
  const Watch watch = watches_.at(chain);
  lock.unlock();
  if (watch.question.wait_until(watch.asked_at + patience) != std::future_status::ready) return watch.before;
  return {watch.question.get()};
}

}  // namespace tarn::scheduler
