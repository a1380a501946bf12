#include "datafile/parquet_writer.h"

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/compression.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include <algorithm>

#include "base/version.h"
#include "datafile/key_index_writer.h"
#include "datafile/page_compressor.h"
#include "datafile/parquet_column.h"
#include "datafile/parquet_file.h"
#include "datafile/parquet_metrics.h"
#include "datafile/parquet_schema.h"
#include "storage/arrow_status.h"
#include "storage/arrow_stream.h"

namespace tarn::iceberg {
namespace {

// Measured before encoding. A row group is held in memory, compressed, until it is finished, so the
// last one is what a commit has to wait for the disk to take.
constexpr std::int64_t kRowGroupBytes = 32 << 20;
// A larger batch is encoded in parts, between which pages can end.
constexpr std::int64_t kPartBytes = 1 << 20;
// Shared equally by the columns, of which there may be thousands.
constexpr std::size_t kDictionaryMemory = 64 << 20;

constexpr auto kCompression = arrow::Compression::ZSTD;

std::unexpected<Error> cannot_write(const std::string& path, const parquet::ParquetException& error) {
  return fail("cannot write {}: {}", path, error.what());
}

struct ChecksummedOutput final : OutputFile {
  explicit ChecksummedOutput(std::unique_ptr<OutputFile> target) : file(std::move(target)) {}

  Status append(std::string_view bytes) override {
    checksum.add(bytes);
    return file->append(bytes);
  }
  Status commit() override { return file->commit(); }

  std::unique_ptr<OutputFile> file;
  Checksum checksum;
};

class FileWriter final : public ParquetWriter {
 public:
  FileWriter(const TableMetadata& table, const Constants& constants, DataFile file,
             std::unique_ptr<OutputFile> output)
      : table_(table),
        constants_(constants),
        batch_schema_(to_arrow(varying_fields(table.schema(), constants))),
        file_(std::move(file)),
        output_(std::move(output)),
        sink_(tarn::to_arrow(output_)) {
    schema_.Init(to_parquet(table.schema()));
    footer_ = parquet::FileMetaDataBuilder::Make(
        &schema_, parquet::WriterProperties::Builder().compression(kCompression)->build());
    if (std::vector<Field> key = indexed_key(table); !key.empty()) {
      index_.emplace(std::move(key), table.schema(), constants, *sink_);
    }
    for (int i = 0; i < schema_.num_columns(); ++i) {
      columns_.push_back(ColumnEncoder::make(*schema_.Column(i), kDictionaryMemory / schema_.num_columns(),
                                             is_paged(i) ? index_->page_rows(field_id(i)) : 0));
    }
    PARQUET_THROW_NOT_OK(sink_->Write("PAR1"));
  }

  Status write(const arrow::RecordBatch& batch) override try {
    // The encoders read the buffers as these types say.
    if (!std::ranges::equal(
            batch.column_data(), batch_schema_->fields(),
            [](const auto& column, const auto& field) { return column->type->Equals(field->type()); })) {
      return fail("cannot write {}: the rows have other columns than the table", file_.path);
    }
    const std::int64_t bytes = TRY_ARROW(arrow::util::ReferencedBufferSize(batch));
    const std::int64_t rows = batch.num_rows();
    const std::int64_t parts = std::min(bytes / kPartBytes + 1, rows);
    for (std::int64_t part = 0; part < parts; ++part) {
      if (group_bytes_ >= kRowGroupBytes) write_row_group();
      TRY(encode(batch, rows * part / parts, rows * (part + 1) / parts));
      group_bytes_ += bytes / parts;
    }
    return index_ ? index_->add_rows(batch) : Status();
  } catch (const parquet::ParquetException& error) {
    return cannot_write(file_.path, error);
  }

  std::int64_t bytes_written() const override { return sink_->Tell().ValueOr(0); }

  Result<DataFile> close() override try {
    if (group_rows_ > 0) write_row_group();
    const auto keys = arrow::key_value_metadata({kWriterVersionKey}, {std::string(version())});
    if (const auto root = index_ ? TRY(index_->finish(file_.path)) : std::nullopt) {
      keys->Append(key_index::kFooterKey, *root);
    }
    const auto footer = footer_->Finish(keys);
    TRY(write_footer(*footer));
    TRY(output_.commit());

    collect_metrics(*footer, table_, file_);
    for (int i = 0; i < schema_.num_columns(); ++i) {
      const int id = field_id(i);
      if (schema_.Column(i)->max_repetition_level() == 0 && table_.schema().find(id)->type.is_floating()) {
        file_.nan_counts[id] = columns_[i]->nan_count();
      }
    }
    return std::move(file_);
  } catch (const parquet::ParquetException& error) {
    return cannot_write(file_.path, error);
  }

 private:
  int field_id(int column) const { return schema_.Column(column)->schema_node()->field_id(); }
  // Whether the key index lists the column's pages.
  bool is_paged(int column) const { return index_ && schema_.GetColumnRoot(column)->is_primitive(); }

  Status encode(const arrow::RecordBatch& batch, std::int64_t first, std::int64_t end) {
    auto array = batch.column_data().begin();
    auto column = columns_.begin();
    for (const Field& field : table_.schema().fields) {
      if (const auto constant = constants_.find(field.id); constant != constants_.end()) {
        (*column++)->add_constant(constant->second, end - first);
      } else {
        TRY(for_each_leaf(field, **array++, first, end - first,
                          [&](const Leaf& leaf) { (*column++)->add(leaf); }));
      }
    }
    group_rows_ += end - first;
    return {};
  }

  Status write_footer(const parquet::FileMetaData& footer) {
    const auto encoded = TRY_ARROW(arrow::io::BufferOutputStream::Create());
    parquet::WriteFileMetaData(footer, encoded.get());
    std::string ending = TRY_ARROW(encoded->Finish())->ToString();
    TRY_ARROW(sink_->Close());
    ending.insert(0, checksum_block(output_.checksum, ending));
    file_.size = bytes_written() + std::ssize(ending);
    return output_.append(ending);
  }

  void write_row_group() {
    parquet::RowGroupMetaDataBuilder& group = *footer_->AppendRowGroup();
    std::int64_t size = 0;
    for (int i = 0; i < schema_.num_columns(); ++i) {
      parquet::ColumnChunkMetaDataBuilder* chunk = group.NextColumnChunk();
      const auto pages = parquet::PageWriter::Open(
          sink_, kCompression, chunk, -1, -1, arrow::default_memory_pool(), /*buffered_row_group=*/false,
          nullptr, nullptr, /*page_write_checksum_enabled=*/true, nullptr, nullptr, zstd_options());
      std::int64_t start = bytes_written();
      size += columns_[i]->write_chunk(*pages, *chunk, [&](key_index::Page page, std::int64_t header_size) {
        if (!is_paged(i)) return;
        page.offset = start + header_size;
        start = bytes_written();
        page.size = static_cast<std::uint32_t>(start - page.offset);
        index_->add_page(field_id(i), page);
      });
    }
    group.set_num_rows(std::exchange(group_rows_, 0));
    group.Finish(size, groups_++);
    group_bytes_ = 0;
  }

  const TableMetadata& table_;
  const Constants& constants_;
  const std::shared_ptr<arrow::Schema> batch_schema_;
  DataFile file_;
  ChecksummedOutput output_;
  std::shared_ptr<arrow::io::OutputStream> sink_;
  parquet::SchemaDescriptor schema_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  std::vector<std::unique_ptr<ColumnEncoder>> columns_;
  std::optional<KeyIndexWriter> index_;
  std::int16_t groups_ = 0;
  std::int64_t group_rows_ = 0;
  std::int64_t group_bytes_ = 0;
};

}  // namespace

std::vector<Field> varying_fields(const Schema& schema, const Constants& constants) {
  std::vector<Field> fields = schema.fields;
  std::erase_if(fields, [&](const Field& field) { return constants.contains(field.id); });
  return fields;
}

Result<std::unique_ptr<ParquetWriter>> ParquetWriter::open(ObjectStore& store, const TableMetadata& table,
                                                           const Constants& constants,
                                                           const DataFile& file) try {
  auto output = TRY(store.create(file.path));
  return std::make_unique<FileWriter>(table, constants, file, std::move(output));
} catch (const parquet::ParquetException& error) {
  return cannot_write(file.path, error);
}

}  // namespace tarn::iceberg
