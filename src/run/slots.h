#pragma once

#include "run/run.h"

namespace tarn {

// For messages, and as the name of the run's lock.
std::string run_name(const std::string& pipeline, Timestamp slot);

// It starts with the slot, so ids sort in slot order: `merge` and `overwrite_partitions` rely on that.
std::string run_id_for(Timestamp slot, std::string_view suffix);

// kUsage if no slot of the pipeline starts then.
Status check_is_slot(const Pipeline& pipeline, Timestamp time);

// After a change of schedule, what is left of a slot starts where an old crawl, or the parent's, says.
Result<bool> may_start_within_slot(const Lake& lake, const Pipeline& pipeline, Timestamp time);

// With a new run id, and with no look at other crawls.
CrawlRecord blank_crawl(const Lake& lake, const Pipeline& pipeline, Slot slot);

// A record for a new crawl of the slot, which is not yet stored. It ends where the next crawl begins, if that
// is before the slot's end.
Result<CrawlRecord> new_crawl(const Lake& lake, const Pipeline& pipeline, Timestamp slot,
                              const RunRequest& request);

// After a change of schedule, the first crawl of a slot can lie across those of the old one. Errors are
// kUsage.
Status check_no_overlap(const Lake& lake, const Pipeline& pipeline, const CrawlRecord& crawl);

// kUsage if the crawl is for a part of a slot, and its request would be that for the whole.
Status check_can_ask_for_part(const Pipeline& pipeline, const CrawlRecord& crawl);

// kUsage if one crawl for several slots could give another table than a crawl for each.
Status check_can_window(const Project& project, const Pipeline& pipeline);

// The slot that a request means; for one within a window, the window's first. Errors are kUsage.
Result<Timestamp> choose_slot(const Lake& lake, const Pipeline& pipeline, const RunRequest& request);

// Whether a new crawl of the slot would hold what its name says. Errors are kUsage.
Status check_may_crawl(const Lake& lake, const Pipeline& pipeline, Timestamp slot, const RunRequest& request);

// The part of that which the time alone decides.
Status check_is_timely(const Pipeline& pipeline, Timestamp slot, Timestamp now);

}  // namespace tarn
