// Tarn encodes Parquet pages itself. Here Arrow's reader, which shares none of that code, reads them back.

#include <arrow/api.h>
#include <gmock/gmock.h>
#include <parquet/arrow/reader.h>

#include <cmath>
#include <set>

#include "datafile/parquet_writer.h"
#include "storage/arrow_status.h"
#include "storage/arrow_stream.h"
#include "unit/array_maker.h"

namespace tarn::test {
namespace {

using namespace arrays;
using namespace iceberg;
using parquet::Encoding;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr auto kPath = "memory://table/data.parquet";

class ParquetFiles : public testing::Test {
 protected:
  void declare(std::vector<Field> fields) {
    assign_field_ids(fields, 0);
    table = {.schemas = {{.fields = fields}}, .specs = {{}}, .sort_orders = {{}}};
  }

  Batch batch_of(const arrow::ArrayVector& columns) const {
    return arrow::RecordBatch::Make(to_arrow(varying_fields(table.schema(), constants)), columns[0]->length(),
                                    columns);
  }

  Result<DataFile> write(const arrow::RecordBatchVector& batches) {
    const auto writer = TRY(ParquetWriter::open(store, table, constants, {.path = kPath}));
    for (const Batch& batch : batches) TRY(writer->write(*batch));
    return writer->close();
  }

  std::unique_ptr<parquet::arrow::FileReader> open() {
    parquet::ReaderProperties properties;
    properties.set_page_checksum_verification(true);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(tarn::to_arrow(must(store.open(kPath))), properties));
    return builder.Build().ValueOrDie();
  }

  Batch read() {
    const Batch rows = open()->ReadTable().ValueOrDie()->CombineChunksToBatch().ValueOrDie();
    return must(conform(*rows, table.schema().fields));
  }

  void expect_rows(const arrow::RecordBatchVector& batches) {
    const Batch found = read();
    std::int64_t first = 0;
    for (const Batch& batch : batches) {
      ASSERT_TRUE(found->Slice(first, batch->num_rows())
                      ->Equals(*batch, arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false)));
      first += batch->num_rows();
    }
    EXPECT_EQ(found->num_rows(), first);
  }

  static void expect_metrics(const DataFile& file, const Field& field, const arrow::Array& column) {
    std::set<Literal> values;
    std::int64_t nans = 0;
    for (std::int64_t row = 0; row < column.length(); ++row) {
      const Literal value = value_at(column, row, field.type);
      if (const auto* number = std::get_if<double>(&value); number && std::isnan(*number)) {
        ++nans;
      } else if (!is_null(value)) {
        values.insert(value);
      }
    }
    EXPECT_EQ(file.value_counts.at(field.id), column.length());
    if (field.type.is_floating()) {
      EXPECT_EQ(file.nan_counts.at(field.id), nans);
    }
    ASSERT_EQ(file.lower_bounds.contains(field.id), !values.empty() && field.type.kind != TypeKind::kUuid);
    if (!file.lower_bounds.contains(field.id)) return;
    EXPECT_EQ(file.null_counts.at(field.id), column.null_count());
    EXPECT_TRUE(from_bytes(file.lower_bounds.at(field.id), field.type) == *values.begin());
    EXPECT_TRUE(from_bytes(file.upper_bounds.at(field.id), field.type) == *values.rbegin());
  }

  // Of each column chunk's data pages.
  std::vector<std::vector<Encoding::type>> encodings() {
    const auto footer = open()->parquet_reader()->metadata();
    std::vector<std::vector<Encoding::type>> all;
    for (int group = 0; group < footer->num_row_groups(); ++group) {
      for (int column = 0; column < footer->num_columns(); ++column) {
        all.emplace_back();
        const auto chunk = footer->RowGroup(group)->ColumnChunk(column);
        for (const parquet::PageEncodingStats& pages : chunk->encoding_stats()) {
          if (pages.page_type == parquet::PageType::DATA_PAGE) all.back().push_back(pages.encoding);
        }
      }
    }
    return all;
  }

  static std::shared_ptr<arrow::Array> longs(std::int64_t count,
                                             const std::function<std::int64_t(std::int64_t)>& at_row) {
    std::vector<std::int64_t> values(count);
    for (std::int64_t row = 0; row < count; ++row) values[row] = at_row(row);
    return std::make_shared<arrow::Int64Array>(count, arrow::Buffer::FromVector(values));
  }

  MemoryStore store;
  TableMetadata table;
  Constants constants;
};

TEST_F(ParquetFiles, AnyColumnsComeBackWithTheirTrueMetrics) {
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    Random random(seed);
    declare({{0, "flat", random_type(random, 0), random.one_in(3)},
             {0, "any", random_type(random, 3), random.one_in(3)}});
    const std::vector<Field>& fields = table.schema().fields;
    SCOPED_TRACE(fmt::format("seed {}: {}, {}", seed, fields[0].type.text(), fields[1].type.text()));
    ArrayMaker maker(random);
    arrow::RecordBatchVector batches(random.between(1, 4));
    for (Batch& batch : batches) {
      const std::int64_t rows = seed % 100 == 0 ? 70'000 : random.pick({1, 7, 8, 9, 100, 600});
      batch = batch_of({maker.make(fields[0], rows), maker.make(fields[1], rows)});
    }
    const DataFile file = must(write(batches));
    expect_rows(batches);
    expect_metrics(file, fields[0], *read()->column(0));
  }
}

TEST_F(ParquetFiles, ADictionaryIsKeptForAsLongAsValuesRepeat) {
  constexpr std::int64_t kRows = 600'000;
  declare({{0, "few", {TypeKind::kLong}},
           {0, "unique", {TypeKind::kLong}},
           {0, "few_at_first", {TypeKind::kLong}}});
  const Batch batch =
      batch_of({longs(kRows, [](std::int64_t row) { return row * 7919 % 10'000; }),
                longs(kRows, [](std::int64_t row) { return -row; }),
                longs(kRows, [](std::int64_t row) { return row < 200'000 ? row % 3 : row; })});
  const DataFile file = must(write({batch}));
  expect_rows({batch});
  EXPECT_THAT(encodings(), ElementsAre(ElementsAre(Encoding::RLE_DICTIONARY), ElementsAre(Encoding::PLAIN),
                                       ElementsAre(Encoding::PLAIN, Encoding::RLE_DICTIONARY)));
  EXPECT_TRUE(from_bytes(file.lower_bounds.at(3), {TypeKind::kLong}) == Literal(std::int64_t{0}));
  EXPECT_TRUE(from_bytes(file.upper_bounds.at(3), {TypeKind::kLong}) == Literal(kRows - 1));
}

TEST_F(ParquetFiles, ManyColumnsShareTheMemoryForDictionaries) {
  const auto repeating = longs(10'000, [](std::int64_t row) { return row % 4500; });
  for (const int width : {10, 400}) {
    std::vector<Field> fields;
    fields.reserve(width);
    for (int i = 0; i < width; ++i) fields.push_back({0, fmt::format("c{}", i), {TypeKind::kLong}});
    declare(fields);
    const Batch batch = batch_of(arrow::ArrayVector(width, repeating));
    must(write({batch}));
    expect_rows({batch});
    EXPECT_THAT(encodings(),
                testing::Each(ElementsAre(width == 10 ? Encoding::RLE_DICTIONARY : Encoding::PLAIN)));
  }
}

TEST_F(ParquetFiles, EachRowGroupHasItsOwnDictionaryAndTheConstants) {
  declare({{0, "run"}, {0, "text"}});
  constants[1] = "the same";
  arrow::RecordBatchVector batches;
  for (const char letter : {'a', 'b', 'c'}) {
    const arrow::StringScalar text(std::string(1000, letter));
    batches.push_back(batch_of({arrow::MakeArrayFromScalar(text, 30'000).ValueOrDie()}));
  }
  const DataFile file = must(write(batches));
  EXPECT_EQ(file.split_offsets.size(), 3);
  const Batch found = read();
  EXPECT_TRUE(found->column(0)->Equals(
      arrow::MakeArrayFromScalar(arrow::StringScalar("the same"), 90'000).ValueOrDie()));
  EXPECT_TRUE(found->column(1)->Equals(arrow::ConcatenateRecordBatches(batches).ValueOrDie()->column(0)));
}

TEST_F(ParquetFiles, RowsThatBreakTheSchemaAreRefusedAndLeaveNothing) {
  declare({{0, "id", {TypeKind::kLong}, true}});
  EXPECT_THAT(error_of(write({batch_of({arrow::MakeArrayOfNull(arrow::int64(), 2).ValueOrDie()})})),
              HasSubstr("the required column `id` has a null"));
  EXPECT_THAT(error_of(write({batch_of({arrow::MakeArrayOfNull(arrow::int32(), 2).ValueOrDie()})})),
              HasSubstr("other columns than the table"));
  EXPECT_TRUE(must(store.list("memory://table")).empty());
}

}  // namespace
}  // namespace tarn::test
