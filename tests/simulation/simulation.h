#pragma once

// Schedules of faults, each named by a seed.
//
// Every story is first rehearsed with no fault, which gives the steps of each command. The sweep is every
// fault at every one of those steps that it can strike. A seed picks its first blow from the sweep, so that
// the seeds below the sweep's size take each once, and draws all that follows at random.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "simulation/world.h"

namespace tarn::simulation {

// What the schedules so far have met, by name.
using Tally = std::map<std::string, std::int64_t>;

struct Observers {
  std::function<void(const std::string&)> trace;  // gets every step and event
  Witness witness;
};

class Simulation {
 public:
  // Fails if a story breaks a promise with no fault at all.
  static Result<std::unique_ptr<Simulation>> rehearse();

  std::size_t sweep_size() const { return sweep_.size(); }
  // Like "append 1 (run hour 1 on main): kill at step 97, sync ./warehouse".
  std::string describe(std::uint64_t seed) const;
  bool matches(std::uint64_t seed, const std::string& glob) const;

  // The error says which promise was broken.
  Status run(std::uint64_t seed, const Observers& observers = {});
  const Tally& tally() const { return tally_; }

 private:
  class Schedule;

  struct Rehearsal {
    Checkpoint before;
    std::vector<Step> steps;
  };
  struct Opening {
    const Story* story;
    std::size_t command;
    Blow blow;
  };

  Status rehearse(const Story& story);

  test::TempFolder folder_;
  Disk disk_{folder_.path()};
  std::map<const Story*, std::vector<Rehearsal>> rehearsals_;  // by command
  std::vector<Opening> sweep_;
  Tally tally_;
};

}  // namespace tarn::simulation
