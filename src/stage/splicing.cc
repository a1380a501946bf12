#include "stage/splicing.h"

#include <arrow/record_batch.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <ranges>

#include "base/parallel.h"
#include "base/random.h"
#include "datafile/parquet_file.h"
#include "datafile/parquet_schema.h"
#include "datafile/table_writer.h"
#include "decode/column.h"
#include "iceberg/key_property.h"

namespace tarn {
namespace {

constexpr std::int64_t kSplicedFileBytes = 256 << 20;
// A smaller load gains nothing, and its pages would make small row groups.
constexpr std::int64_t kLeastSplicedBytes = 1 << 20;

// Names and ids are in the footer alone, so they may differ.
bool is_stored_alike(const parquet::schema::Node& one, const parquet::schema::Node& other) {
  if (one.repetition() != other.repetition() || one.is_group() != other.is_group() ||
      !one.logical_type()->Equals(*other.logical_type())) {
    return false;
  }
  if (!one.is_group()) {
    const auto& first = static_cast<const parquet::schema::PrimitiveNode&>(one);
    const auto& second = static_cast<const parquet::schema::PrimitiveNode&>(other);
    return first.physical_type() == second.physical_type() &&
           (first.physical_type() != parquet::Type::FIXED_LEN_BYTE_ARRAY ||
            first.type_length() == second.type_length());
  }
  const auto& first = static_cast<const parquet::schema::GroupNode&>(one);
  const auto& second = static_cast<const parquet::schema::GroupNode&>(other);
  return first.field_count() == 1 && second.field_count() == 1 &&
         is_stored_alike(*first.field(0), *second.field(0));
}

bool has_only_nulls(const parquet::FileMetaData& footer, const parquet::schema::Node& column) {
  for (int leaf = 0; leaf < footer.num_columns(); ++leaf) {
    if (footer.schema()->GetColumnRoot(leaf) != &column) continue;
    for (int group = 0; group < footer.num_row_groups(); ++group) {
      const auto chunk = footer.RowGroup(group)->ColumnChunk(leaf);
      const auto statistics = chunk->encoded_statistics();
      if (!statistics || !statistics->has_null_count || statistics->null_count != chunk->num_values())
        return false;
    }
  }
  return true;
}

// The page's column for each of the records' fields. None unless decoding would change no value, and
// complain of none.
std::optional<std::vector<int>> columns_to_splice(const DecodeTarget& target,
                                                  const parquet::FileMetaData& footer) {
  const auto wanted = iceberg::to_parquet(target.table.schema());
  const parquet::schema::GroupNode& given = *footer.schema()->group_node();
  std::vector<int> columns;
  for (const decode::Binding& binding : target.layout.records.bindings) {
    const int column =
        binding.from && binding.from->size() == 1 ? given.FieldIndex(binding.from->front()) : -1;
    if (column < 0 || binding.spelling.unit || !binding.spelling.format.empty() ||
        (binding.required && !given.field(column)->is_required()) ||
        !is_stored_alike(*given.field(column), *wanted->field(static_cast<int>(columns.size())))) {
      return std::nullopt;
    }
    columns.push_back(column);
  }
  for (int column = 0; column < given.field_count(); ++column) {
    if (!std::ranges::contains(columns, column) && !has_only_nulls(footer, *given.field(column)))
      return std::nullopt;
  }
  return columns;
}

class Splicer {
 public:
  Splicer(ObjectStore& store, const DecodeTarget& target, const Records& records)
      : store_(store), target_(target), records_(records) {}
  Splicer(const Splicer&) = delete;
  ~Splicer() { iceberg::discard(store_, decoded_.files.rows); }

  Result<std::optional<Decoded>> run() {
    TRY(run_workers(workers_for(records_.bytes),
                    [this](std::size_t /*worker*/, const std::stop_token& stop) { return work(stop); }));
    if (!fits_) return std::nullopt;
    decoded_.findings.matched.assign(target_.layout.records.fields.size(), true);
    return std::exchange(decoded_, {});
  }

 private:
  Status work(const std::stop_token& stop) {
    std::unique_ptr<iceberg::ParquetWriter> writer;
    for (std::size_t index = 0;
         fits_ && !stop.stop_requested() && (index = next_++) < records_.inputs.size();) {
      const decode::Input& input = records_.inputs[index];
      TRY(within(input.name, input.verify()));
      const auto page = TRY(iceberg::ParquetFile::open(store_, records_.own_files[index]));
      const auto columns = columns_to_splice(target_, page.footer());
      if (!columns) return fits_ = false, Status();

      const iceberg::TableMetadata& table = target_.table;
      if (!writer) {
        writer = TRY(iceberg::ParquetWriter::open(
            store_, table, target_.constants,
            {.path = fmt::format("{}/data/{}.parquet", table.location, random_uuid()),
             .spec_id = table.default_spec_id}));
      }
      TRY(writer->splice(page, *columns, [&](std::int64_t rows) { return page_numbers(input.page, rows); }));
      if (writer->bytes_written() >= kSplicedFileBytes) TRY(close(std::exchange(writer, nullptr)));
    }
    return writer ? close(std::move(writer)) : Status();
  }

  iceberg::Batch page_numbers(std::int32_t page, std::size_t rows) const {
    const std::vector<iceberg::Field> fields = target_.layout.options.added_fields();
    decode::Column column(fields[0].type, rows);
    for (std::size_t row = 0; row < rows; ++row) column.set(row, page);
    return decode::finish_batch(fields, {&column}, rows);
  }

  Status close(std::unique_ptr<iceberg::ParquetWriter> writer) {
    iceberg::DataFile file = TRY(writer->close());
    const std::scoped_lock lock(mutex_);
    decoded_.findings.rows += file.record_count;
    decoded_.files.rows.push_back(std::move(file));
    return {};
  }

  ObjectStore& store_;
  const DecodeTarget& target_;
  const Records& records_;
  std::atomic<std::size_t> next_ = 0;
  std::atomic<bool> fits_ = true;
  std::mutex mutex_;
  Decoded decoded_;
};

}  // namespace

Result<std::optional<Decoded>> splice_pages(ObjectStore& store, const DecodeTarget& target,
                                            const Records& records) {
  const TableLayout& layout = target.layout;
  if (records.own_files.empty() || records.bytes < kLeastSplicedBytes || target.filter ||
      layout.options.with_position || layout.options.with_rescued || !target.table.spec().fields.empty() ||
      target.table.properties.contains(iceberg::kKeyProperty) ||
      !std::ranges::equal(layout.records.fields,
                          std::views::take(target.table.schema().fields, std::ssize(layout.records.fields)),
                          {}, &iceberg::Field::name, &iceberg::Field::name)) {
    return std::nullopt;
  }
  return Splicer(store, target, records).run();
}

}  // namespace tarn
