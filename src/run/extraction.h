#pragma once

#include <string>

#include "project/project.h"
#include "queue/job.h"

namespace tarn {

// What a crawl gets, in process and on a worker alike. `direct` is the warehouse's own store.
Result<Extraction> make_extraction(const Project& project, const Pipeline& pipeline,
                                   const std::string& run_id, Slot slot, const raw::Folder& folder,
                                   const queue::CrawlLinks& links, const budget::Gate& gate,
                                   ObjectStore& direct);

}  // namespace tarn
