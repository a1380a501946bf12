#pragma once

// The messages of the crawl queue. docs/stack.md has their formats, which other programs write and read.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace tarn::queue {

// One of the streams that a leader's crawl is for.
struct StreamLink {
  std::string pipeline;
  std::string previous;
  bool may_stay = false;
};

// The other crawls that one builds on, by their folders within the warehouse. Each may be empty.
struct CrawlLinks {
  std::string previous;                    // in an incremental chain
  std::string repeats;                     // the crawl of the same slot, whose range a recrawl keeps to
  std::string parent;                      // whose records for_each goes over
  std::vector<std::string> later_parents;  // likewise, where the crawl covers several of the parent's
  std::string extends;  // the crawl of the same slot to which it adds the items that were listed since
  std::vector<StreamLink> streams;
};

struct Job {
  std::string run_id;
  std::string endpoint;  // a pipeline's name
  std::vector<std::pair<std::string, std::string>> params;
  std::string s3_path;
  std::optional<Timestamp> slot;
  bool force = false;
  // Only in a job that `tarn run` has recorded. Any other is called plain.
  std::optional<Timestamp> slot_end;
  std::optional<CrawlLinks> links;

  // Errors are kUsage.
  static Result<Job> parse(std::string_view text);
  std::string text() const;
};

struct JobStatus {
  enum class State : std::uint8_t { kQueued, kRunning, kPostponed, kFinished, kFailed };

  State state = State::kQueued;
  std::string worker_id;
  std::string s3_path;
  std::string error;
  bool is_misuse = false;              // the error is in the job or the pipeline file
  std::optional<Timestamp> resume_at;  // of a postponed job

  static Result<JobStatus> parse(std::string_view text);
  // With no secret.
  std::string text() const;
};

}  // namespace tarn::queue
