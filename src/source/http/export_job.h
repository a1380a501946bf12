#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>
#include "source/http/listing.h"

namespace tarn::crawl {

struct JobFile {
  std::string prefix;  // of its pages' names
  Item values;         // for the download's templates, with those of the for_each item
  std::string link;    // if the server has given its whole URL
};

struct FinishedJob {
  Timestamp submitted_at;
  std::vector<JobFile> files;
  std::optional<raw::Page> skipped;  // the request that was to submit it, if a rule has skipped that
};

// Submits the source's job, unless an earlier attempt has, and waits until it is done.
//
// What finds the job again is in the crawl's folder before the first poll. A poll's answer is never stored:
// its links may be signed, and may expire. A job that has failed or is gone is marked so, and the next takes
// its place.
Result<FinishedJob> run_job(const ListingTools& tools, const std::string& prefix, const Variables& variables,
                            const std::stop_token& stop);

}  // namespace tarn::crawl
