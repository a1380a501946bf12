#include "datafile/position_deletes.h"

#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>
#include <parquet/statistics.h>

#include "datafile/parquet_file.h"
#include "iceberg/damage.h"

namespace tarn::iceberg {
namespace {

Result<int> delete_column(const ParquetFile& file, const Field& field, parquet::Type::type type) {
  const parquet::SchemaDescriptor& schema = *file.footer().schema();
  for (int i = 0; i < schema.num_columns(); ++i) {
    const parquet::ColumnDescriptor& column = *schema.Column(i);
    if (column.schema_node()->field_id() == field.id && column.physical_type() == type &&
        column.max_repetition_level() == 0) {
      return i;
    }
  }
  return fail("{}: it lacks the column `{}` of position deletes", file.uri(), field.name);
}

std::string_view path_text(const parquet::ByteArray& bytes) {
  return {reinterpret_cast<const char*>(bytes.ptr), bytes.len};
}

bool wants_chunk(const parquet::ColumnChunkMetaData& paths,
                 const std::function<bool(const PathRange&)>& wants) {
  const auto bounds = std::static_pointer_cast<parquet::ByteArrayStatistics>(paths.statistics());
  return !bounds || !bounds->HasMinMax() || wants({path_text(bounds->min()), path_text(bounds->max())});
}

// False if a row lacks its path or its position.
bool visit_runs(parquet::ByteArrayReader& paths, parquet::Int64Reader& positions,
                const PositionRunVisitor& visit) {
  constexpr std::int64_t kBatchRows = 4096;
  std::vector<parquet::ByteArray> files(kBatchRows);
  std::vector<std::int64_t> places(kBatchRows);
  std::vector<std::int16_t> levels(kBatchRows);
  while (paths.HasNext()) {
    // A batch ends with its page, and the two columns' pages end apart.
    std::int64_t size = 0;
    if (const auto rows = paths.ReadBatch(kBatchRows, levels.data(), nullptr, files.data(), &size);
        rows != size) {
      return false;
    }
    for (std::int64_t done = 0, more = 0; done < size; done += more) {
      const auto rows = positions.ReadBatch(size - done, levels.data(), nullptr, &places[done], &more);
      if (rows == 0 || rows != more) return false;
    }
    for (std::int64_t first = 0, end = 0; first < size; first = end) {
      const std::string_view path = path_text(files[first]);
      // Values from a dictionary share their bytes.
      while (end < size && files[end].len == path.size() &&
             (files[end].ptr == files[first].ptr || path_text(files[end]) == path)) {
        ++end;
      }
      visit(path, std::span(places).subspan(first, end - first));
    }
  }
  return true;
}

Status read_runs(const ParquetFile& file, const std::function<bool(const PathRange&)>& wants,
                 const PositionRunVisitor& visit) try {
  TRY(file.check_pages());
  const std::vector<Field> fields = position_delete_fields();
  const int path_column = TRY(delete_column(file, fields[0], parquet::Type::BYTE_ARRAY));
  const int position_column = TRY(delete_column(file, fields[1], parquet::Type::INT64));
  const auto reader = file.reader();
  for (int index = 0; index < file.footer().num_row_groups(); ++index) {
    const auto group = reader->RowGroup(index);
    if (group->metadata()->num_rows() == 0 ||
        !wants_chunk(*group->metadata()->ColumnChunk(path_column), wants)) {
      continue;
    }
    const auto paths = std::static_pointer_cast<parquet::ByteArrayReader>(group->Column(path_column));
    const auto positions = std::static_pointer_cast<parquet::Int64Reader>(group->Column(position_column));
    if (!visit_runs(*paths, *positions, visit))
      return damaged(file.uri(), "a row lacks its path or its position");
  }
  return {};
} catch (const parquet::ParquetException& error) {
  return fail("cannot read {}: {}", file.uri(), error.what());
}

}  // namespace

Status read_position_deletes(ObjectStore& store, const std::string& path,
                             const std::function<void(std::string_view, std::int64_t)>& visit) {
  return read_runs(
      TRY(ParquetFile::open(store, path)), [](const PathRange& /*paths*/) { return true; },
      [&](std::string_view data_file, std::span<const std::int64_t> positions) {
        for (const std::int64_t position : positions) visit(data_file, position);
      });
}

Status read_position_runs(ObjectStore& store, const DataFile& file,
                          const std::function<bool(const PathRange&)>& wants,
                          const PositionRunVisitor& visit) {
  const ParquetFile parquet = TRY(ParquetFile::open(store, file.path));
  TRY(parquet.check_row_count(file));
  return read_runs(parquet, wants, visit);
}

}  // namespace tarn::iceberg
