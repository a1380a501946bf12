#pragma once

// The columns that a load adds to those of the records.

#include <array>
#include <string_view>

#include "datafile/parquet_writer.h"
#include "decode/decoder.h"
#include "state/run_store.h"
#include "table/settings.h"

namespace tarn {

// Every loaded row has this one and decode::kPageColumn.
constexpr auto kRunIdColumn = "_run_id";
// A run id starts with its slot, in this many characters that sort.
constexpr std::size_t kSlotInRunId = std::string_view("20260328T231500000Z").size();
// What `slot` in partition_by adds.
constexpr std::array kSlotColumns{"ds", "hr", "min"};

constexpr std::array kSystemColumns{kRunIdColumn, decode::kPageColumn, decode::kPositionColumn,
                                    decode::kRescuedColumn};
// When a row was true, in a table that keeps the past. Other tables may have columns of these names.
constexpr auto kValidFromColumn = "_valid_from";
constexpr auto kValidToColumn = "_valid_to";
constexpr auto kDeletedAtColumn = "_deleted_at";
std::vector<iceberg::Field> validity_fields(Past past);

// SQL for whether the row `t` is one that the source has now.
std::string is_current_sql(Past past);

// Together they name a record.
constexpr std::array kOriginColumns{kRunIdColumn, decode::kPageColumn, decode::kPositionColumn};

// Iceberg's engines give every table these.
constexpr std::array kMetadataColumns{"_file", "_pos", "_spec_id", "_partition", "_deleted"};

// `field` is from recorded_schema().
bool is_system_column(const iceberg::Field& field);

// The values that are the same in all of a crawl's rows.
iceberg::Constants constants_of(const iceberg::TableMetadata& table, const CrawlRecord& crawl);

// For a name that a user has typed. Errors are kUsage.
Status check_column_name(std::string_view name);

}  // namespace tarn
