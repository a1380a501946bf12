#pragma once

// Whether any data is missing or stale, as `tarn status` and the console tell it.

#include <string>

#include "base/json.h"
#include "scheduler/health_check.h"

namespace tarn::report {

constexpr std::int64_t kUsualSlots = 48;

Result<Json> pipeline(const Lake& lake, scheduler::HealthCheck& check,
                      const scheduler::PipelineSet& pipelines, const std::string& name, std::int64_t slots);
// Of all pipelines, or only of the pipeline or the file that is named.
Result<Json> overview(const Lake& lake, scheduler::HealthCheck& check,
                      const scheduler::PipelineSet& pipelines, std::int64_t slots = kUsualSlots,
                      const std::string& only = "");

// Why a job waits, and until when.
Json wait_of(const Job& job, bool is_paused);

}  // namespace tarn::report
