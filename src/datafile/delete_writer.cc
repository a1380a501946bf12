#include "datafile/delete_writer.h"

#include <arrow/array.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <ranges>

#include "base/random.h"
#include "datafile/deletes.h"
#include "datafile/parquet_writer.h"
#include "storage/arrow_status.h"

namespace tarn::iceberg {
namespace {

// Such a file, seen as a table. Readers tell by the whole path in its bounds which data files it concerns.
TableMetadata deletes_as_table() {
  return {.schemas = {{.fields = position_delete_fields()}},
          .specs = {{}},
          .sort_orders = {{}},
          .properties = {{"write.metadata.metrics.column.file_path", "full"}}};
}

}  // namespace

void sort_positions(std::vector<std::int64_t>& positions) {
  if (!std::ranges::is_sorted(positions)) std::ranges::sort(positions);
  positions.erase(std::ranges::unique(positions).begin(), positions.end());
}

Result<RowPositions> read_deleted_positions(ObjectStore& store, const Scan& scan) {
  RowPositions all;
  const std::vector<PositionSet> sets = TRY(deleted_positions(store, scan));
  for (const auto& [file, set] : std::views::zip(scan.data, sets)) all[file.path] = set.ascending();
  return all;
}

Result<DataFile> write_deletes_of(ObjectStore& store, const TableMetadata& table, const DataFile& data,
                                  std::vector<std::int64_t> positions) {
  sort_positions(positions);
  RowPositions rows;
  rows[data.path] = std::move(positions);
  return write_delete_file(
      store,
      {.path = fmt::format("{}/data/{}{}-deletes.parquet", table.location,
                           TRY(table.bind(data.spec_id)).folder(data.partition), random_uuid()),
       .spec_id = data.spec_id,
       .partition = data.partition,
       .referenced_data_file = data.path},
      rows);
}

Result<DataFile> write_delete_file(ObjectStore& store, const DataFile& file, const RowPositions& rows) {
  constexpr std::int64_t kBatchRows = 16 << 10;
  const TableMetadata table = deletes_as_table();
  Constants constants;
  if (rows.size() == 1) constants[table.schema().fields[0].id] = rows.begin()->first;
  const auto schema = to_arrow(varying_fields(table.schema(), constants));
  const auto writer = TRY(ParquetWriter::open(store, table, constants, file));
  for (const auto& [path, positions] : rows) {
    const arrow::Int64Array all(std::ssize(positions), arrow::Buffer::Wrap(positions));
    for (std::int64_t first = 0; first < all.length(); first += kBatchRows) {
      arrow::ArrayVector columns{all.Slice(first, kBatchRows)};
      const std::int64_t count = columns[0]->length();
      if (constants.empty()) {
        columns.insert(columns.begin(),
                       TRY_ARROW(arrow::MakeArrayFromScalar(arrow::StringScalar(path), count)));
      }
      TRY(writer->write(*arrow::RecordBatch::Make(schema, count, std::move(columns))));
    }
  }
  DataFile written = TRY(writer->close());
  written.content = FileContent::kPositionDeletes;
  return written;
}

}  // namespace tarn::iceberg
