#include "stage/filtered_writer.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <array>
#include <map>
#include <ranges>
#include <utility>

#include "base/parallel.h"
#include "query/duckdb.h"
#include "query/scan_sql.h"
#include "stage/computed_columns.h"
#include "storage/arrow_status.h"
#include "table/pending_snapshot.h"
#include "table/settings.h"

namespace tarn {
namespace {

using iceberg::Batch;

// Each query takes a few milliseconds to start, and may read a file of the user's.
constexpr std::int64_t kBytesPerQuery = 8 << 20;

class WriterWithFilter final : public FilteredWriter {
 public:
  WriterWithFilter(ObjectStore& store, iceberg::Constants constants, std::size_t lanes)
      : store_(store), constants_(std::move(constants)), lanes_(lanes) {}

  Status open(const iceberg::TableMetadata& table, const std::optional<CrawlFilter>& filter) {
    const auto add = [&](const iceberg::TableMetadata& as) -> Status {
      writers_.push_back(TRY(iceberg::TableWriter::open(store_, as, constants_, lanes_.size())));
      return {};
    };
    TRY(add(filter ? filter->into : table));
    if (!filter) return {};
    for (int column = 0; const iceberg::Field& field : varying_fields(table.schema(), constants_)) {
      if (filter->into.schema().find(field.id)) visible_.push_back(column);
      ++column;
    }
    if (!filter->table.computed.empty())
      computer_ =
          TRY(ColumnComputer::open(filter->table, filter->layout, table.schema(), constants_, filter->slot));
    if (!filter->table.where && !filter->table.takes_changes() && filter->layout.required_of_rows.empty())
      return {};
    for (const iceberg::TableMetadata* as : {&filter->into, &filter->into, &table}) TRY(add(*as));
    judge_.emplace(store_, table, constants_, *filter);
    return {};
  }

  Status write(std::size_t index, Batch batch) override {
    if (!judge_ && !computer_) return write_as(Verdict::kRow, index, std::move(batch));
    Lane& lane = lanes_[index];
    if (batch->num_rows() == 0 || !lane.judged) return {};
    lane.bytes += arrow::util::TotalBufferSize(*batch);
    lane.waiting.push_back(std::move(batch));
    return lane.bytes < kBytesPerQuery ? Status() : flush(index);
  }

  Result<WrittenFiles> finish() override {
    if (judge_ || computer_)
      TRY(parallel_for(lanes_.size(), [this](std::size_t index) { return flush(index); }));
    WrittenFiles written;
    for (const Lane& lane : lanes_) {
      TRY(lane.judged);
      written.rejects.append_range(lane.rejects);
    }
    StagedFiles& files = written.files;
    const std::array groups{&files.rows, &files.excluded, &files.deleted, &files.partial};
    for (const auto& [writer, group] : std::views::zip(writers_, groups)) {
      auto finished = writer->finish();
      if (!finished) discard(store_, files);
      *group = TRY(std::move(finished));
    }
    return written;
  }

 private:
  struct Lane {
    std::vector<Batch> waiting;
    std::int64_t bytes = 0;
    Status judged;
    std::vector<decode::Reject> rejects;
  };

  Status write_as(Verdict verdict, std::size_t lane, Batch batch) {
    if (!visible_.empty() && verdict != Verdict::kPartial) batch = TRY_ARROW(batch->SelectColumns(visible_));
    return writers_[std::to_underlying(verdict)]->write(lane, std::move(batch));
  }

  Status flush(std::size_t index) {
    Lane& lane = lanes_[index];
    std::vector<Batch> batches = std::exchange(lane.waiting, {});
    lane.bytes = 0;
    if (batches.empty()) return {};
    if (computer_) lane.judged = computer_->fill(batches, index);
    if (!lane.judged) return {};
    if (!judge_) {
      for (Batch& batch : batches) TRY(write_as(Verdict::kRow, index, std::move(batch)));
      return {};
    }
    const auto verdicts = judge_->judge(batches, index);
    if (!verdicts) {
      lane.judged = std::unexpected(verdicts.error());
      return {};
    }

    lane.rejects.append_range(verdicts->rejects);
    auto verdict = verdicts->rows.begin();
    for (const Batch& batch : batches) {
      std::map<Verdict, std::vector<std::int32_t>> groups;
      for (std::int32_t row = 0; row < batch->num_rows(); ++row) groups[*verdict++].push_back(row);
      groups.erase(Verdict::kIgnored);
      for (const auto& [kind, rows] : groups) {
        TRY(write_as(kind, index,
                     std::ssize(rows) == batch->num_rows() ? batch : TRY(iceberg::take_rows(batch, rows))));
      }
    }
    return {};
  }

  ObjectStore& store_;
  const iceberg::Constants constants_;
  std::vector<Lane> lanes_;
  std::optional<ColumnComputer> computer_;
  std::optional<RowJudge> judge_;
  std::vector<std::unique_ptr<iceberg::TableWriter>> writers_;  // by verdict
  std::vector<int> visible_;                                    // among the columns of a batch
};

}  // namespace

Result<std::unique_ptr<FilteredWriter>> FilteredWriter::open(ObjectStore& store,
                                                             const iceberg::TableMetadata& table,
                                                             const iceberg::Constants& constants,
                                                             const std::optional<CrawlFilter>& filter,
                                                             std::size_t lanes) {
  auto writer = std::make_unique<WriterWithFilter>(store, constants, lanes);
  TRY(writer->open(table, filter));
  return writer;
}

Result<WrittenFiles> filter_files(ObjectStore& store, const iceberg::TableMetadata& table,
                                  const std::vector<iceberg::DataFile>& files, const CrawlFilter& filter) {
  const auto rewrite = [&]() -> Result<WrittenFiles> {
    const auto writer = TRY(FilteredWriter::open(store, table, {}, filter, 1));
    PendingSnapshot reader(store, table);
    TRY(read_rows(*TRY(reader.sql()), TRY(query::scan_sql(store, table, scan_of(files))), table.schema(),
                  [&](Batch batch) { return writer->write(0, std::move(batch)); }));
    return writer->finish();
  };
  Result<WrittenFiles> filtered = rewrite();
  iceberg::discard(store, files);
  return filtered;
}

void discard(ObjectStore& store, const StagedFiles& files) {
  for (const auto* group : {&files.rows, &files.excluded, &files.deleted, &files.partial})
    iceberg::discard(store, *group);
}

}  // namespace tarn
