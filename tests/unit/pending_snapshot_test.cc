// Deleting and looking up rows in a snapshot that is being worked out, held against a plain set of rows.

#include "table/pending_snapshot.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <ranges>
#include <set>

#include "base/text.h"
#include "iceberg/key_property.h"
#include "storage/local_store.h"
#include "table/key_lookup.h"
#include "unit/support.h"

namespace tarn::test::pending_snapshots {
namespace {

using namespace iceberg;
using Numbers = std::set<std::int64_t>;

// A row is known by its number, `n`, from which its key is made.
class PendingSnapshots : public testing::TestWithParam<std::pair<const char*, const char*>> {
 protected:
  PendingSnapshots() {
    table = {.location = "file://" + folder.path(),
             .schemas = {{.fields = {{1, "id", must(Type::parse(GetParam().first))},
                                     {2, "n", {TypeKind::kLong}}}}},
             .specs = {{}},
             .sort_orders = {{}},
             .properties = {{kKeyProperty, "1"}}};
  }

  static std::string rows_for(const std::string& numbers) {
    return fmt::format("(SELECT ({})::{} AS id, n FROM {} t(n))", GetParam().second, GetParam().first,
                       numbers);
  }
  static std::string listed(const Numbers& numbers) {
    return fmt::format("(SELECT unnest([{}]::BIGINT[]))", fmt::join(numbers, ", "));
  }

  void commit(PendingSnapshot& pending) {
    const Snapshot snapshot = must(write_snapshot(store, table, pending.changes(), Timestamp()));
    pending.keep();
    table.snapshots.push_back(snapshot);
    table.refs[kMainRef].snapshot_id = snapshot.id;
    table.last_sequence_number = snapshot.sequence_number;
  }

  static Numbers numbers_in(PendingSnapshot& pending, const std::string& rows) {
    Numbers numbers;
    for (const query::TextRow& row : must(must(pending.sql())->fetch("SELECT n FROM " + rows))) {
      EXPECT_TRUE(numbers.insert(*parse_integer(*row[0])).second);
    }
    return numbers;
  }

  TempFolder folder;
  const std::unique_ptr<ObjectStore> local = make_local_store();
  ObjectStore& store = *local;
  TableMetadata table;
};

TEST_P(PendingSnapshots, DeleteAndFindWhatAScanDoes) {
  constexpr std::int64_t kRows = 40'000;
  Numbers live(std::from_range, std::views::iota(std::int64_t{0}, kRows));
  {
    PendingSnapshot first(store, table);
    for (const char* range : {"range(25000)", "range(25000, 39000)", "range(39000, 40000)"}) {
      first.add(must(first.write({rows_for(range)})));
    }
    commit(first);
  }
  Random random(1);
  for (int round = 0; round < 4; ++round) {
    PendingSnapshot pending(store, table);
    const Scan at_start = must(pending.files());
    for (int call = 0; call < 3; ++call) {
      // The last call takes enough for the files to be rewritten, by a scan that lacks the deletes before it.
      const bool takes_many = round == 3 && call == 2;
      Numbers sought{kRows + 1};
      while (sought.size() < (takes_many ? 12'000 : 100)) sought.insert(random.between(0, kRows - 1));
      const std::string keys = rows_for(listed(sought));
      const std::string near = must(rows_with_keys(pending, at_start, {"id"}, keys, {"id", "n"}));
      const std::string matching = fmt::format("(FROM {} SEMI JOIN {} USING (id))", near, keys);

      Numbers expected;
      std::ranges::set_intersection(live, sought, std::inserter(expected, expected.end()));
      ASSERT_EQ(numbers_in(pending, matching), expected);
      // Only the small file has no index.
      EXPECT_LE(numbers_in(pending, near).size(), expected.size() + 1000);

      // A row may be named twice.
      must(pending.delete_rows(at_start, fmt::format("SELECT _file, _pos FROM {}, range(2)", matching)));
      for (const std::int64_t number : sought) live.erase(number);
      ASSERT_EQ(numbers_in(pending, must(pending.rows_of(must(pending.files())))), live);
    }
    commit(pending);

    PendingSnapshot next(store, table);
    const Scan committed = must(next.files());
    EXPECT_EQ(numbers_in(next, must(next.rows_of(committed))), live);
    EXPECT_EQ(committed.deletes.size(), round == 3 ? 0 : 3);
    const Snapshot& snapshot = *table.current_snapshot();
    EXPECT_EQ(*snapshot.count("total-records") - *snapshot.count("total-position-deletes"), std::ssize(live));
  }
}

INSTANTIATE_TEST_SUITE_P(Keys, PendingSnapshots,
                         testing::Values(std::pair("long", "n"), std::pair("uuid", "md5(n::VARCHAR)"),
                                         std::pair("string", "md5(n::VARCHAR)::UUID"),
                                         std::pair("decimal(9,2)", "(n * 7919 % 50000 - 20000) * 0.01")));

}  // namespace
}  // namespace tarn::test::pending_snapshots
