#pragma once

#include <set>
#include <string>

#include "lake/lake.h"

namespace tarn {

// The second stage: commits a row for each complete crawl to scraper.signals on main, unless it is there
// already.
Status publish_signals(const Lake& lake, std::vector<CrawlRecord> crawls);

// The run ids of all its rows.
Result<std::set<std::string>> signalled_runs(const Lake& lake);

// Makes the table whole, whatever its state. Files that can still be read stay as they are, and the other
// signalled crawls get new rows. Returns how many.
Result<std::int64_t> rebuild_signals(const Lake& lake);

}  // namespace tarn
