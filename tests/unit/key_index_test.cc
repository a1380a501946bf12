// A file's key index, held against the rows that were written.

#include <arrow/compute/api_vector.h>
#include <gmock/gmock.h>
#include <parquet/arrow/reader.h>

#include <numeric>
#include <ranges>
#include <set>

#include "base/text.h"
#include "datafile/key_hash.h"
#include "datafile/key_index.h"
#include "datafile/key_index_writer.h"
#include "iceberg/key_property.h"
#include "storage/arrow_stream.h"
#include "unit/array_maker.h"

namespace tarn::test::key_indexes {
namespace {

using namespace arrays;
using namespace iceberg;
using key_index::kSegmentRows;
using testing::ElementsAre;
using Rows = std::vector<std::int64_t>;

class KeyIndexes : public testing::Test {
 protected:
  // The key is the first so many columns.
  void declare(std::vector<Field> fields, int key_size = 1) {
    assign_field_ids(fields, 0);
    std::vector<std::string> ids;
    for (const Field& field : std::views::take(fields, key_size)) ids.push_back(std::to_string(field.id));
    table = {.schemas = {{.fields = fields}},
             .specs = {{}},
             .sort_orders = {{}},
             .properties = {{kKeyProperty, join(ids, ",")}}};
  }

  static Batch batch_of(const arrow::ArrayVector& columns, const std::vector<Field>& fields) {
    return arrow::RecordBatch::Make(to_arrow(fields), columns[0]->length(), columns);
  }

  void write(const arrow::RecordBatchVector& batches) {
    const auto writer = must(ParquetWriter::open(store, table, constants, {.path = "memory://t/a.parquet"}));
    for (const Batch& batch : batches) must(writer->write(*batch));
    file = must(writer->close());
  }

  void write_longs(const Rows& values) {
    declare({{0, "id", {TypeKind::kLong}}});
    write({batch_of({longs(values)}, table.schema().fields)});
  }

  Result<std::optional<KeyIndex>> open(const std::vector<Field>& columns = {}) {
    return KeyIndex::open(store, table, file, indexed_key(table), columns);
  }

  SoughtKeys seeking(const Rows& values) const {
    return {indexed_key(table), {batch_of({longs(values)}, indexed_key(table))}};
  }

  Result<Rows> find(const SoughtKeys& keys) {
    const KeyIndex index = TRY(open()).value();
    return index.find_rows(keys, TRY(index.find_zones(keys)));
  }

  static std::shared_ptr<arrow::Array> longs(const Rows& values) {
    return std::make_shared<arrow::Int64Array>(std::ssize(values), arrow::Buffer::FromVector(values));
  }

  // Each number below `count` once, in no order. 7919 is a prime.
  static Rows shuffled(std::int64_t count) {
    Rows values(count);
    for (std::int64_t row = 0; row < count; ++row) values[row] = row * 7919 % count;
    return values;
  }

  MemoryStore store;
  TableMetadata table;
  Constants constants;
  DataFile file;
};

TEST_F(KeyIndexes, FindWhatAScanFindsAndReadEveryType) {
  const auto same = arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false);
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int key_size = random.pick({1, 1, 2});
    std::vector<Field> fields;
    while (fields.size() < 5) {
      const Type type = random_type(random, fields.size() == 3 ? 1 : 0);
      if (std::ssize(fields) >= key_size || is_hashable(type)) {
        fields.push_back({0, fmt::format("c{}", fields.size()), type, random.one_in(3)});
      }
    }
    declare(fields, key_size);
    fields = table.schema().fields;
    arrow::RecordBatchVector batches;
    for (const std::int64_t rows : {random.between(1, 3000), random.between(8192, 12'000), std::int64_t{1}}) {
      arrow::ArrayVector columns;
      for (const Field& field : fields) columns.push_back(ArrayMaker(random).make(field, rows));
      batches.push_back(batch_of(columns, fields));
    }
    write(batches);
    const Batch all = arrow::ConcatenateRecordBatches(batches).ValueOrDie();

    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(tarn::to_arrow(must(store.open(file.path)))));
    const Batch by_arrow =
        builder.Build().ValueOrDie()->ReadTable().ValueOrDie()->CombineChunksToBatch().ValueOrDie();
    ASSERT_TRUE(must(conform(*by_arrow, fields))->Equals(*all, same));

    const auto key_at = [&](std::int64_t row) {
      std::vector<Literal> key(key_size);
      for (int i = 0; i < key_size; ++i) key[i] = value_at(*all->column(i), row, fields[i].type);
      return key;
    };
    std::vector<std::int32_t> picked(5);
    std::ranges::generate(picked, [&] { return random.below(all->num_rows()); });
    const std::set wanted(std::from_range, std::views::transform(picked, key_at));
    const Batch keys = must(take_rows(all, picked))
                           ->SelectColumns(std::vector(std::from_range, std::views::iota(0, key_size)))
                           .ValueOrDie();
    const Rows found = must(find({indexed_key(table), {keys}}));
    const std::set has(std::from_range, found);
    for (std::int64_t row = 0; row < all->num_rows(); ++row) {
      const std::vector<Literal> key = key_at(row);
      ASSERT_TRUE(has.contains(row) || !wanted.contains(key)) << row;
    }

    for (int i = 0; i < std::ssize(fields); ++i) {
      const auto index = must(open({fields[i]}));
      ASSERT_EQ(index.has_value(), !fields[i].type.is_nested());
      if (!index) continue;
      const auto expected = arrow::compute::Take(*all->column(i), *longs(found)).ValueOrDie();
      EXPECT_TRUE(must(index->read(fields[i], found))->Equals(*expected, same)) << fields[i].type.text();
    }
  }
}

TEST_F(KeyIndexes, LeadToFewZonesOverSegmentsAndRowGroups) {
  constexpr std::int64_t kRows = 2 * kSegmentRows + 300'000;
  // The first segment is in order, and the others are not.
  Rows values(kSegmentRows);
  std::ranges::iota(values, -kSegmentRows);
  values.append_range(shuffled(kRows - kSegmentRows));
  write_longs(values);
  ASSERT_GT(file.split_offsets.size(), 1);

  const Rows rows{0, kSegmentRows - 1, kSegmentRows, 2 * kSegmentRows - 1, 2 * kSegmentRows, kRows - 1};
  Rows keys{kRows, -kRows};  // which it lacks
  for (const std::int64_t row : rows) keys.push_back(values[row]);
  EXPECT_EQ(must(find(seeking(keys))), rows);
  EXPECT_EQ(must(must(open())->find_zones(seeking(keys))).size(), rows.size());
}

TEST_F(KeyIndexes, TakeFourBytesARowUnlessTheKeysAreInOrder) {
  constexpr std::int64_t kRows = 100'000;
  const auto index_bytes = [&](const Rows& values) {
    write_longs(values);
    return file.size - file.column_sizes.at(1);
  };
  EXPECT_THAT(index_bytes(shuffled(kRows)), testing::AllOf(testing::Gt(4 * kRows), testing::Lt(4.2 * kRows)));
  EXPECT_LT(index_bytes({std::from_range, std::views::iota(std::int64_t{0}, kRows)}), kRows / 10);
}

TEST_F(KeyIndexes, CoverAKeyColumnThatIsConstant) {
  declare({{0, "day", {TypeKind::kString}}, {0, "id", {TypeKind::kLong}}}, 2);
  constants = {{1, "monday"}};
  write({batch_of({longs(shuffled(10'000))}, {table.schema().fields[1]})});
  for (const std::string day : {"monday", "friday"}) {
    const auto days = arrow::MakeArrayFromScalar(arrow::StringScalar(day), 1).ValueOrDie();
    EXPECT_EQ(must(find({indexed_key(table), {batch_of({days, longs({7919})}, indexed_key(table))}})),
              day == "monday" ? Rows{1} : Rows());
  }
}

TEST_F(KeyIndexes, AreNotUsedForAnotherKeyOrTypeOrInASmallFile) {
  write_longs(shuffled(key_index::kMinRows - 1));
  EXPECT_FALSE(must(open()));
  write_longs(shuffled(key_index::kMinRows));
  EXPECT_TRUE(must(open()));

  const Field added{2, "added", {TypeKind::kString}};
  EXPECT_EQ(must(must(open({added}))->read(added, Rows{1, 2}))->null_count(), 2);
  EXPECT_FALSE(must(KeyIndex::open(store, table, file, {added}, {})));
  EXPECT_FALSE(must(KeyIndex::open(store, table, file, {{1, "id", {TypeKind::kTimestamp}}}, {})));

  must(store.put("memory://t/copy.parquet", must(store.get(file.path))));
  file.path = "memory://t/copy.parquet";
  EXPECT_FALSE(must(open()));
}

TEST_F(KeyIndexes, ShowDamageOrElseAreRight) {
  Rows in_order(10'000);
  std::ranges::iota(in_order, 0);
  for (const Rows& values : {in_order, shuffled(10'000)}) {
    write_longs(values);
    const SoughtKeys keys = seeking({std::from_range, std::views::stride(values, 10)});
    const Rows expected = must(find(keys));
    ASSERT_EQ(expected.size(), 1000);
    const std::string sound = must(store.get(file.path));
    int noticed = 0;
    int tried = 0;
    for (std::size_t at = 0; at < sound.size(); at += sound.size() / 400, ++tried) {
      std::string bytes = sound;
      bytes[at] = static_cast<char>(bytes[at] ^ (1 << (tried % 8)));
      must(store.put(file.path, bytes));
      const auto found = find(keys);
      noticed += failed_with(found, ErrorKind::kDamaged) ? 1 : 0;
      ASSERT_TRUE(failed_with(found, ErrorKind::kDamaged) || found == expected) << at;
    }
    EXPECT_GT(noticed, tried * 9 / 10);
  }
}

// Stored files depend on these.
TEST(KeyHashes, NeverChange) {
  std::array<std::uint64_t, 2> hashes{};
  const arrow::Int64Array numbers(2, arrow::Buffer::FromVector(Rows{0, -7}));
  hash_column(*numbers.data(), {TypeKind::kLong}, hashes);
  EXPECT_EQ(hashes[0], 0xe220a8397b1dcdaf);  // SplitMix64's first number
  hash_constant("", hashes);
  EXPECT_THAT(hashes, ElementsAre(0x541ebcd91f65c0dd, 0x6219c1f1aff8a452));
}

}  // namespace
}  // namespace tarn::test::key_indexes
