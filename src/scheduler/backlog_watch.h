#pragma once

#include <chrono>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "project/pipeline.h"
#include "raw/manifest.h"

namespace tarn::scheduler {

// Asks databases how much log they keep for their leaders. Each is asked in a thread of its own, so one that
// does not answer holds up nothing else. Thread-safe.
class BacklogWatch {
 public:
  using Steady = std::chrono::steady_clock;

  struct Reading {
    std::optional<Backlog> backlog;  // none if the database has not told
    bool is_pending = false;         // the first question is still open
  };

  // Does nothing if it has asked lately. `chain` is the leader's id, which a reset changes.
  void ask(const Pipeline& leader, const std::string& chain, std::shared_ptr<const raw::Manifest> last);

  // The newest answer. It waits for an open question until that is `patience` old.
  Reading read(const std::string& chain, Duration patience);

 private:
  struct Watch {
    Steady::time_point asked_at;
    std::shared_future<std::optional<Backlog>> question;
    Reading before{.is_pending = true};
  };

  std::mutex mutex_;
  std::map<std::string, Watch> watches_;  // by chain
};

}  // namespace tarn::scheduler
