#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "consistency/staleness.h"
#include "run/run.h"

namespace tarn::scheduler {

// Does the work of jobs, several at a time. Each call ends soon after `stop` is requested.
class Runner {
 public:
  virtual ~Runner() = default;
  // A request with no slot takes an `@every` pipeline to the present.
  virtual Status run(const std::string& pipeline, const RunRequest& request, const std::stop_token& stop) = 0;
  virtual Status maintain(const std::stop_token& stop) = 0;
  virtual Status back_up(const std::stop_token& stop) = 0;
};

// As `tarn run`, `tarn maintain` and `tarn backup`, each in a process of its own. The project must outlive
// it.
std::unique_ptr<Runner> make_child_runner(const Project& project);

// Compares a transform's inputs in a process of its own. The project must outlive it.
StaleElsewhere stale_in_child(const Project& project, std::stop_token stop);

}  // namespace tarn::scheduler
