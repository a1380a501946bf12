#pragma once

// The one judgement behind `tarn status`, its exit status, the console, the metrics and the alerts.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/health.h"

namespace tarn::scheduler {

struct Problem {
  enum class Kind : std::uint8_t { kBroken, kFailing, kLate, kIncomplete, kStale };  // the worst first

  Kind kind = Kind::kBroken;
  std::string text;
  std::string command;             // that repairs it
  bool may_pass = false;           // a running server repairs it by itself
  bool spares_streams = false;     // of a leader: it says nothing of whether each stream is right
  bool is_told_by_leader = false;  // of a stream: its leader's alert stands for it

  std::string_view word() const;
};

struct Verdict {
  Health health;
  std::vector<Problem> problems;  // in the order in which to repair them

  bool is_ok() const { return problems.empty(); }
  // Null if there is none.
  const Problem* worst() const;
  // That of the worst problem; or else `ok`, or `idle` if it has never run.
  std::string_view word() const;
};

// The pipelines around one.
struct Neighbours {
  std::vector<std::pair<std::string, const Verdict*>> inputs;
  bool has_dependents = false;
  const Verdict* leader = nullptr;
};

Verdict judge(const Pipeline& pipeline, Health health, const Neighbours& neighbours);
Verdict judge_broken(const std::string& pipeline, const Error& error);
// For the table of no pipeline.
Verdict judge_damage(const TableName& table, const KnownDamage& damage);
Result<Verdict> judge_maintenance(const Lake& lake);
// Without a schedule there is nothing to judge.
Result<Verdict> judge_backup(const Lake& lake);

}  // namespace tarn::scheduler
