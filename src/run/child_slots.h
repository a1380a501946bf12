#pragma once

// How the slots of a for_each child follow those of its parent.

#include "base/ranges.h"
#include "run/run.h"

namespace tarn {

// Each crawl of a parent with a cursor has other items. So a child that has missed some, as it was added
// later or has no schedule, takes them all in one window, up to the end of this slot. None where it needs
// none.
Result<std::optional<CrawlRecord>> catch_up_crawl(const Lake& lake, const Pipeline& pipeline, Timestamp slot);

std::unexpected<Error> lacks_parent(const Pipeline& pipeline, Timestamp slot);

// In microseconds: the time that a chain above the pipeline has gone past with no crawl. Its items came with
// a later crawl, so a child lacks nothing there.
Result<Ranges> passed_over_by_parent(const Lake& lake, const Pipeline& pipeline);

}  // namespace tarn
