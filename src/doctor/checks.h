#pragma once

#include "doctor/report.h"
#include "lake/lake.h"

namespace tarn::doctor {

// Each returns whether the part can be used.
bool check_warehouse(const Report& report, const Project& project, bool may_create_bucket);
bool check_outside_catalog(const Report& report, const Project& project);

void check_queue(const Report& report, const queue::QueueSettings& settings);
void check_spark(const Report& report, const Project& project);
void check_sources(const Report& report, const Lake& lake);
void check_tables(const Report& report, const Lake& lake);

}  // namespace tarn::doctor
