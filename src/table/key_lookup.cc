#include "table/key_lookup.h"

#include <arrow/array.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <ranges>

#include "base/parallel.h"
#include "base/random.h"
#include "base/text.h"
#include "datafile/deletes.h"
#include "datafile/key_index.h"
#include "datafile/key_index_writer.h"
#include "query/scan_sql.h"
#include "storage/arrow_status.h"
#include "storage/local_store.h"

namespace tarn {
namespace {

using namespace iceberg;
using query::quote_name;

// A task holds the keys of its zones in memory.
constexpr std::size_t kZonesPerTask = 64;
// So many files are open at a time.
constexpr std::size_t kFilesPerRound = 64;
constexpr std::size_t kRemoteReaders = 16;

std::string as_typed(const std::string& value, const Field& field) {
  return fmt::format("CAST({} AS {}) AS {}", value, query::sql_type(field.type), quote_name(field.name));
}

// None if there are too many.
Result<std::optional<SoughtKeys>> fetch_keys(query::Connection& sql, const std::vector<Field>& key,
                                             const std::string& keys) {
  std::vector<std::string> values;
  values.reserve(key.size());
  for (const Field& field : key) values.push_back(as_typed(quote_name(field.name), field));
  std::vector<Batch> batches;
  std::int64_t count = 0;
  TRY(read_rows(sql, fmt::format("SELECT {} FROM {} LIMIT {}", join(values, ", "), keys, kMaxSoughtKeys + 1),
                {.fields = key}, [&](Batch batch) {
                  count += batch->num_rows();
                  batches.push_back(std::move(batch));
                  return Status();
                }));
  if (count > kMaxSoughtKeys) return std::nullopt;
  return SoughtKeys(key, batches);
}

class KeySearch {
 public:
  KeySearch(const PendingSnapshot& pending, const SoughtKeys& keys, const std::vector<Field>& columns)
      : pending_(pending),
        keys_(keys),
        columns_(columns),
        workers_(local_path(pending.table().location) ? core_count() : kRemoteReaders) {}

  // Searches those of the files where that pays, and adds the others to `rest`.
  Status search(std::span<const LiveFile> files, const std::vector<LiveFile>& deletes, Scan& rest) {
    std::vector<Searched> searched(files.size());
    TRY(parallel_for(files.size(), [&](std::size_t i) { return open(files[i], searched[i]); }, workers_));
    std::vector<Task> tasks;
    Scan hit{{}, deletes};
    for (const auto& [file, one] : std::views::zip(files, searched)) {
      if (!one.index) rest.data.push_back(file);
      if (!one.index || one.zones.empty()) continue;
      for (const auto zones : std::views::chunk(std::span(one.zones), kZonesPerTask)) {
        tasks.push_back({file, hit.data.size(), *one.index, zones});
      }
      hit.data.push_back(file);
    }
    const std::vector<PositionSet> deleted = TRY(deleted_positions(pending_.store(), hit));
    TRY(parallel_for(
        tasks.size(), [&](std::size_t i) { return read(tasks[i], deleted[tasks[i].hit]); }, workers_));
    for (Task& task : tasks) {
      if (task.found) found_.push_back(std::move(task.found));
    }
    return {};
  }

  // The columns, each called c and its id, and then the rows' locations.
  std::vector<Batch>& found() { return found_; }

 private:
  struct Searched {
    std::optional<KeyIndex> index;
    std::vector<std::int64_t> zones;
  };
  struct Task {
    const LiveFile& file;
    std::size_t hit;  // its place among the files that have tasks
    const KeyIndex& index;
    std::span<const std::int64_t> zones;
    Batch found;
  };

  Status open(const LiveFile& file, Searched& searched) const {
    searched.index = TRY(KeyIndex::open(pending_.store(), pending_.table(), file, keys_.key(), columns_));
    if (!searched.index) return {};
    searched.zones = TRY(searched.index->find_zones(keys_));
    // DuckDB is the faster at reading most of a large file.
    if (searched.zones.size() > kZonesPerTask &&
        std::ssize(searched.zones) * 2 > searched.index->zone_count()) {
      searched.index.reset();
    }
    return {};
  }

  Status read(Task& task, const PositionSet& deleted) const {
    std::vector<std::int64_t> rows = TRY(task.index.find_rows(keys_, task.zones));
    std::erase_if(rows, [&](std::int64_t row) { return deleted.contains(row); });
    if (rows.empty()) return {};
    const std::int64_t count = std::ssize(rows);
    arrow::FieldVector fields;
    arrow::ArrayVector arrays;
    const auto add = [&](const std::string& name, std::shared_ptr<arrow::Array> array) {
      fields.push_back(arrow::field(name, array->type()));
      arrays.push_back(std::move(array));
    };
    for (const Field& column : columns_)
      add(fmt::format("c{}", column.id), TRY(task.index.read(column, rows)));
    add(query::kFileColumn,
        TRY_ARROW(arrow::MakeArrayFromScalar(arrow::StringScalar(task.file.path), count)));
    add(query::kRowColumn,
        std::make_shared<arrow::Int64Array>(count, arrow::Buffer::FromVector(std::move(rows))));
    task.found = arrow::RecordBatch::Make(arrow::schema(std::move(fields)), count, std::move(arrays));
    return {};
  }

  const PendingSnapshot& pending_;
  const SoughtKeys& keys_;
  const std::vector<Field>& columns_;
  const std::size_t workers_;
  std::vector<Batch> found_;
};

// Takes the files that may have an index out of the scan.
std::vector<LiveFile> take_indexed(Scan& scan) {
  std::int64_t compared_below = 0;
  for (const LiveFile& file : scan.deletes) {
    if (file.content == FileContent::kEqualityDeletes)
      compared_below = std::max(compared_below, file.sequence_number);
  }
  std::vector<LiveFile> taken;
  std::erase_if(scan.data, [&](const LiveFile& file) {
    // An added file is mostly the source of the keys.
    const bool may_have = !file.manifest.empty() && file.record_count >= key_index::kMinRows &&
                          file.sequence_number >= compared_below && ascii_lower(file.format) == "parquet";
    if (may_have) taken.push_back(file);
    return may_have;
  });
  return taken;
}

}  // namespace

Result<std::string> rows_with_keys(PendingSnapshot& pending, const Scan& scan,
                                   const std::vector<std::string>& key, const std::string& keys,
                                   const std::vector<std::string>& columns) {
  query::Connection& sql = *TRY(pending.sql());
  std::vector<Field> fields;
  std::string names;
  std::string typed;
  for (const std::string& name : columns) {
    const Field* field = find_field(pending.table().schema().fields, name);
    if (field && !field->type.is_nested() && field->initial_default.empty()) {
      fields.push_back(*field);
      typed += as_typed(fmt::format("c{}", field->id), *field) + ", ";
    }
    names += quote_name(name) + ", ";
  }
  const auto scanning = [&](const Scan& files) -> Result<std::string> {
    return fmt::format("SELECT {}{}, {} FROM {}", names, query::kFileColumn, query::kRowColumn,
                       TRY(pending.rows_of(files, columns)));
  };

  Scan rest = pending.with_added_deletes(scan);
  const std::vector<LiveFile> indexed = take_indexed(rest);
  const std::vector<Field> own_key = indexed_key(pending.table());
  const bool can_search = !indexed.empty() && fields.size() == columns.size() && !own_key.empty() &&
                          std::ranges::is_permutation(own_key, key, {}, &Field::name);
  const auto sought = can_search ? TRY(fetch_keys(sql, own_key, keys)) : std::nullopt;
  if (!sought) return "(" + TRY(scanning(scan)) + ")";

  KeySearch search(pending, *sought, fields);
  for (const auto files : std::views::chunk(std::span(indexed), kFilesPerRound)) {
    TRY(search.search(files, rest.deletes, rest));
  }
  if (search.found().empty()) return "(" + TRY(scanning(rest)) + ")";
  const std::string table = "found_" + random_hex(16);
  TRY(sql.create_table(table, std::move(search.found())));
  return fmt::format("({} UNION ALL SELECT {}{}, {} FROM {})", TRY(scanning(rest)), typed, query::kFileColumn,
                     query::kRowColumn, table);
}

}  // namespace tarn
