#pragma once

#include <deque>

#include "source/database/table_crawl.h"

namespace tarn::database {

// Copies the tables from one snapshot: whole, or from their cursors on. What fails for one table alone is
// left in its `outcome`.
Status copy_tables(const Extraction& extraction, const Settings& settings, std::deque<TableCrawl>& tables);

}  // namespace tarn::database
