#include "datafile/deletes.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <ranges>
#include <utility>

#include "base/parallel.h"
#include "base/text.h"
#include "datafile/deletion_vector.h"
#include "datafile/position_deletes.h"
#include "storage/local_store.h"

namespace tarn::iceberg {
namespace {

PathRange named_paths(const DataFile& deletes) {
  static const int path_id = position_delete_fields()[0].id;
  if (deletes.referenced_data_file) return {*deletes.referenced_data_file, *deletes.referenced_data_file};
  PathRange range;
  if (deletes.lower_bounds.contains(path_id)) range.least = deletes.lower_bounds.at(path_id);
  if (deletes.upper_bounds.contains(path_id)) range.greatest = deletes.upper_bounds.at(path_id);
  return range;
}

// The places of data files in a scan.
class PathIndex {
 public:
  explicit PathIndex(const std::vector<LiveFile>& files) {
    for (std::size_t i = 0; i < files.size(); ++i) places_[files[i].path] = i;
  }

  std::optional<std::size_t> find(std::string_view path) const {
    const auto found = places_.find(path);
    return found == places_.end() ? std::nullopt : std::optional(found->second);
  }

  auto within(const PathRange& paths) const {
    const auto end =
        paths.greatest ? places_.upper_bound(std::max(paths.least, *paths.greatest)) : places_.end();
    return std::views::values(std::ranges::subrange(places_.lower_bound(paths.least), end));
  }

 private:
  std::map<std::string_view, std::size_t> places_;
};

}  // namespace

Result<std::string> delete_scope(const TableMetadata& table, const DataFile& file) {
  const BoundSpec bound = TRY(table.bind(file.spec_id));
  const auto is_void = [](const PartitionField& field) {
    return field.transform.kind == Transform::Kind::kVoid;
  };
  if (std::ranges::all_of(bound.spec.fields, is_void)) return "";
  return fmt::format("{}:{}", file.spec_id, to_hex(bound.key(file.partition)));
}

bool positions_may_reach(const LiveFile& deletes, const LiveFile& data) {
  // One that no manifest lists is newer than all else.
  if (!deletes.manifest.empty() && deletes.sequence_number < data.sequence_number) return false;
  if (deletes.referenced_data_file) return *deletes.referenced_data_file == data.path;
  const auto [least, greatest] = named_paths(deletes);
  if (data.path < least || (greatest && data.path > *greatest)) return false;
  // DuckDB has filed position deletes under the table's latest spec, and not under that of their data files.
  const auto is_same = [](const Literal& a, const Literal& b) { return a == b || (is_nan(a) && is_nan(b)); };
  return deletes.spec_id != data.spec_id || std::ranges::equal(deletes.partition, data.partition, is_same);
}

Result<std::vector<PositionSet>> deleted_positions(ObjectStore& store, const Scan& scan) {
  constexpr std::size_t kRequestsAtOnce = 16;
  std::vector<PositionSet> sets;
  sets.reserve(scan.data.size());
  for (const LiveFile& file : scan.data) sets.emplace_back(file.record_count);
  if (scan.deletes.empty()) return sets;

  const PathIndex index(scan.data);
  std::vector<const LiveFile*> vectors(scan.data.size());
  std::vector<const LiveFile*> files;
  for (const LiveFile& file : scan.deletes) {
    if (file.content != FileContent::kPositionDeletes) continue;
    if (!is_deletion_vector(file)) {
      files.push_back(&file);
    } else if (!file.referenced_data_file) {
      return fail("cannot read {}: its manifest does not say which file a deletion vector is of", file.path);
    } else if (const auto target = index.find(*file.referenced_data_file);
               target && positions_may_reach(file, scan.data[*target])) {
      if (std::exchange(vectors[*target], &file)) {
        return fail("cannot read {}: it has two deletion vectors, which Iceberg forbids",
                    scan.data[*target].path);
      }
    }
  }
  const std::size_t workers = local_path(scan.deletes[0].path) ? core_count() : kRequestsAtOnce;
  TRY(parallel_for(
      sets.size(),
      [&](std::size_t i) {
        return vectors[i] ? read_deletion_vector(store, *vectors[i], sets[i]) : Status();
      },
      workers));

  std::vector<std::mutex> mutexes(sets.size());
  const auto read = [&](std::size_t which) -> Status {
    const LiveFile& file = *files[which];
    // A vector has all that was deleted before it.
    const auto is_reached = [&](std::size_t i) {
      return !vectors[i] && positions_may_reach(file, scan.data[i]);
    };
    const auto wants = [&](const PathRange& paths) {
      return std::ranges::any_of(index.within(paths), is_reached);
    };
    if (!wants(named_paths(file))) return {};
    if (ascii_lower(file.format) != "parquet") {
      return fail("cannot read {}: its format is {}, and Tarn reads only Parquet", file.path, file.format);
    }
    return read_position_runs(store, file, wants,
                              [&](std::string_view path, std::span<const std::int64_t> positions) {
                                if (const auto target = index.find(path); target && is_reached(*target)) {
                                  const std::scoped_lock lock(mutexes[*target]);
                                  sets[*target].add(positions);
                                }
                              });
  };
  TRY(parallel_for(files.size(), read, workers));
  return sets;
}

Result<Scan> under_equality_deletes(const TableMetadata& table, const Scan& scan) {
  std::map<std::string, std::vector<const LiveFile*>> by_scope;
  std::map<std::string, std::int64_t> latest;  // sequence number of the deletes in each scope
  for (const LiveFile& file : scan.deletes) {
    if (file.content != FileContent::kEqualityDeletes) continue;
    const std::string scope = TRY(delete_scope(table, file));
    by_scope[scope].push_back(&file);
    latest[scope] = std::max(latest[scope], file.sequence_number);
  }
  Scan reached;
  if (by_scope.empty()) return reached;
  std::map<std::string, std::int64_t> earliest;  // and that of the data
  for (const LiveFile& file : scan.data) {
    const std::string own = TRY(delete_scope(table, file));
    if (file.sequence_number >= std::max(latest[""], latest[own])) continue;
    reached.data.push_back(file);
    for (const std::string& scope : {own, std::string()}) {
      std::int64_t& number = earliest.try_emplace(scope, file.sequence_number).first->second;
      number = std::min(number, file.sequence_number);
    }
  }
  for (const auto& [scope, number] : earliest) {
    for (const LiveFile* file : by_scope[scope]) {
      if (file->sequence_number > number) reached.deletes.push_back(*file);
    }
  }
  return reached;
}

Result<std::set<std::string>> files_with_deletes(ObjectStore& store, const TableMetadata& table,
                                                 const Scan& scan) {
  std::set<std::string> paths;
  const std::vector<PositionSet> deleted = TRY(deleted_positions(store, scan));
  for (std::size_t i = 0; i < deleted.size(); ++i) {
    if (deleted[i].size() > 0) paths.insert(scan.data[i].path);
  }
  for (const LiveFile& file : TRY(under_equality_deletes(table, scan)).data) paths.insert(file.path);
  return paths;
}

}  // namespace tarn::iceberg
