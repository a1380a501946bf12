#include "table/file_rewrite.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "query/scan_sql.h"

namespace tarn {

using namespace iceberg;

FileRewrite::~FileRewrite() {
  if (!is_kept_) discard(store_, outputs_);
}

Status FileRewrite::write() {
  PendingSnapshot pending(store_, table_);
  TRY(pending.rewrite(inputs_));
  outputs_ = pending.changes().added;
  pending.keep();
  return {};
}

Status FileRewrite::write_traced(const query::Connection& database) {
  const auto connection = TRY(database.connect());
  const auto writer = TRY(TableWriter::open(store_, table_, {}, 1));
  Schema with_place = table_.schema();
  with_place.fields.push_back({.name = query::kRowColumn, .type = {TypeKind::kLong}});
  const auto schema = to_arrow(table_.schema().fields);
  std::int64_t written = 0;
  for (const LiveFile& file : inputs_.data) {
    std::vector<Run>& runs = runs_[file.path];
    const std::string select =
        fmt::format("SELECT * EXCLUDE ({}) FROM ({})", query::kFileColumn,
                    TRY(query::scan_sql(store_, table_, {{file}, inputs_.deletes}, true)));
    TRY(read_rows(*connection, select, with_place, [&](const Batch& batch) {
      arrow::ArrayDataVector columns = batch->column_data();
      for (const std::int64_t from :
           std::span(columns.back()->GetValues<std::int64_t>(1), batch->num_rows())) {
        if (runs.empty() || runs.back().from + runs.back().rows != from) runs.push_back({from, written, 0});
        ++runs.back().rows;
        ++written;
      }
      columns.pop_back();
      return writer->write(0, arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns)));
    }));
    std::ranges::sort(runs, {}, &Run::from);
  }
  outputs_ = TRY(writer->finish());
  // A writer keeps the order of one partition's rows only.
  const BoundSpec spec = TRY(table_.bind(table_.default_spec_id));
  const auto is_elsewhere = [&](const DataFile& file) {
    return spec.key(file.partition) != spec.key(outputs_[0].partition);
  };
  if (std::ranges::any_of(outputs_, is_elsewhere)) runs_.clear();
  return {};
}

std::optional<RowPositions> FileRewrite::catch_up(const RowPositions& before, const RowPositions& now) const {
  RowPositions lost;
  for (const LiveFile& file : inputs_.data) {
    if (!std::ranges::includes(now.at(file.path), before.at(file.path))) return std::nullopt;
    std::vector<std::int64_t> since;
    std::ranges::set_difference(now.at(file.path), before.at(file.path), std::back_inserter(since));
    if (since.empty()) continue;
    if (runs_.empty()) return std::nullopt;
    const std::vector<Run>& runs = runs_.at(file.path);
    for (const std::int64_t from : since) {
      const auto run =
          std::ranges::upper_bound(runs, from, {}, [](const Run& one) { return one.from + one.rows; });
      // An equality delete had taken it already.
      if (run == runs.end() || from < run->from) continue;
      std::int64_t to = run->to + from - run->from;
      auto output = outputs_.begin();
      for (; to >= output->record_count; ++output) to -= output->record_count;
      lost[output->path].push_back(to);
    }
  }
  return lost;
}

}  // namespace tarn
