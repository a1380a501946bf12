#include "datafile/deletes.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <set>
#include <valarray>

#include "query/deleted_rows.h"
#include "query/duckdb.h"
#include "unit/support.h"

namespace tarn::deletes_test {
namespace {

using namespace iceberg;
using test::must;

TEST(PositionSet, AgreesWithAPlainSet) {
  constexpr std::int64_t kRows = 30'000;
  test::Random random(1);
  for (const int count : {0, 3, 300, 60'000}) {
    PositionSet set(kRows);
    std::set<std::int64_t> model;
    for (int i = 0; i < count; ++i) {
      const std::int64_t position = random.between(-10, kRows + 10);
      set.add({&position, 1});
      if (position >= 0 && position < kRows) model.insert(position);
    }
    ASSERT_EQ(set.size(), std::ssize(model));
    for (int round = 0; round < 200; ++round) {
      std::vector<std::int64_t> asked(random.between(1, 300));
      std::ranges::iota(asked, random.between(-5, kRows));
      if (random.one_in(3)) asked[random.below(asked.size())] = random.any_integer();
      std::valarray<bool> absent(asked.size());
      set.mark_absent(asked, &absent[0]);
      for (std::size_t i = 0; i < asked.size(); ++i)
        ASSERT_NE(absent[i], model.contains(asked[i])) << asked[i];
    }
  }
}

TEST(PositionDeletes, ReachByNumberPathAndPartition) {
  const LiveFile data{{.path = "m", .partition = {std::nan("")}}, 5, "manifest"};
  const int path_id = position_delete_fields()[0].id;
  const auto reaches = [&](const std::function<void(LiveFile&)>& change) {
    LiveFile deletes{{.content = FileContent::kPositionDeletes, .partition = data.partition}, 5, "manifest"};
    change(deletes);
    return positions_may_reach(deletes, data);
  };
  EXPECT_TRUE(reaches([](LiveFile& /*file*/) {}));
  EXPECT_FALSE(reaches([](LiveFile& file) { file.sequence_number = 4; }));
  EXPECT_TRUE(reaches([](LiveFile& file) {
    file.sequence_number = 0;
    file.manifest.clear();
  }));
  EXPECT_TRUE(reaches([](LiveFile& file) { file.referenced_data_file = "m"; }));
  EXPECT_FALSE(reaches([](LiveFile& file) { file.referenced_data_file = "n"; }));
  EXPECT_TRUE(
      reaches([&](LiveFile& file) { file.lower_bounds[path_id] = file.upper_bounds[path_id] = "m"; }));
  EXPECT_FALSE(reaches([&](LiveFile& file) { file.lower_bounds[path_id] = "ma"; }));
  EXPECT_FALSE(reaches([&](LiveFile& file) { file.upper_bounds[path_id] = "lz"; }));
  EXPECT_FALSE(reaches([](LiveFile& file) { file.partition = {1.0}; }));
  EXPECT_TRUE(reaches([](LiveFile& file) {
    file.partition = {1.0};
    file.spec_id = 1;
  }));
}

std::string count_where(const std::string& condition, std::string_view filename) {
  return fmt::format(
      "SELECT count(*) FROM (SELECT {} AS filename, range AS file_row_number FROM range(9000)) WHERE {}",
      filename, condition);
}

TEST(DeletedRows, LastAsLongAsTheDatabaseThatHasRunThem) {
  query::DeletedRows rows;
  rows["short"].add(std::vector<std::int64_t>{0, 1, 8998});
  rows["a name that is not inlined"].add(std::vector<std::int64_t>{1, 2});
  const std::string condition = query::is_not_among(std::move(rows));
  const std::string sql = count_where(condition, "if(range % 2 = 0, 'short', 'a name that is not inlined')");
  const auto open = [] { return must(query::Connection::open(query::Connection::Memory::kLittle)); };
  open();  // one that has no use for them leaves them alone
  {
    const auto first = open();
    ASSERT_TRUE(first->execute("CREATE VIEW v AS " + sql));
    EXPECT_EQ(must(must(first->connect())->fetch_integer("FROM v")), 8997);
    EXPECT_TRUE(test::error_of(first->fetch(count_where(condition, "'other'"))).contains("are not known"));
  }
  EXPECT_TRUE(test::error_of(open()->fetch(sql)).contains("are not known"));
}

// The values are those of the specification's appendix on hashing.
TEST(NanosecondTimestamps, AreTransformedByTheirMicroseconds) {
  const Type nanos{TypeKind::kTimestampNs};
  const Literal value = std::int64_t{1'510'871'468'000'001'001};
  EXPECT_EQ(to_text(value, nanos), "2017-11-16T22:31:08.000001001");
  EXPECT_EQ(must(Transform::parse("bucket[1000]")).apply(value, nanos),
            Literal(std::int64_t{(-1207196810 & 0x7fffffff) % 1000}));
  EXPECT_EQ(must(Transform::parse("day")).apply(std::int64_t{-1}, nanos), Literal(std::int64_t{-1}));
}

}  // namespace
}  // namespace tarn::deletes_test
