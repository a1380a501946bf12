#pragma once

// Whether a pipeline's file still fits what the lake holds of it. Runs and `tarn status` ask the same
// questions.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "consistency/settings_record.h"
#include "lake/lake.h"

namespace tarn {

// Why a pipeline cannot go on without doubling, losing or hiding rows, and the command that lets it.
struct Blocker {
  std::string text;
  std::string command;
};

// kUsage if there is one.
Status stop_at(const std::optional<Blocker>& blocker);

// A rename or a drop was cut short.
std::optional<Blocker> pending_blocker(const PipelineIdentity& identity);

// Takes Lake::lock_pipeline() to work on its crawls. kUsage if it was renamed meanwhile, or is half way
// there.
Result<std::unique_ptr<Lock>> enter_pipeline(const Lake& lake, const Pipeline& pipeline);

// The pipeline is new to its table, which has the rows of one that seems to be its earlier self.
Result<std::optional<Blocker>> name_blocker(const Lake& lake, const Pipeline& pipeline,
                                            const LoadedRecord& record);

// The crawls that count and that the table lacks, in slot order; and those of them that were published, on
// some branch.
Result<std::vector<CrawlRecord>> unrecorded_crawls(const Lake& lake, const Pipeline& pipeline,
                                                   const LoadedRecord& record);
Result<std::vector<CrawlRecord>> missing_crawls(const Lake& lake, const Pipeline& pipeline,
                                                const LoadedRecord& record);

// For a child that its parent lists, and that has been dropped or renamed by itself.
Blocker lost_child_blocker(const Pipeline& pipeline, const TableName& child);

// Another table holds some of the `missing` crawls, so table.name has changed.
Result<std::optional<Blocker>> table_blocker(const Lake& lake, const Pipeline& pipeline, bool table_exists,
                                             const std::vector<CrawlRecord>& missing);

std::optional<Blocker> settings_blocker(const Pipeline& pipeline, const SettingsRecord& settings);

// The crawls from before a reset that the table still holds.
Result<std::vector<CrawlRecord>> crawls_before_reset(const Lake& lake, const Pipeline& pipeline,
                                                     const LoadedRecord& record);

// The tables on the lake's branch whose record has any of these ids, but for the signals.
Result<std::vector<Table>> tables_holding(const Lake& lake, const std::vector<std::string>& ids);

}  // namespace tarn
