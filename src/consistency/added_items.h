#pragma once

#include <vector>
#include "lake/lake.h"

namespace tarn {

// In slot order: the crawls of past slots that lack an item which has since been added to for_each.values.
// One whose pages are pruned is not among them, as a new crawl could not keep its rows.
Result<std::vector<CrawlRecord>> crawls_lacking_items(const Lake& lake, const Pipeline& pipeline);

// Whether such crawls can be made up for. A cursor starts each new item from its beginning by itself.
bool backfills_items(const Pipeline& pipeline);

}  // namespace tarn
