#include "maintenance/reachable.h"

#include "base/text.h"
#include "iceberg/damage.h"
#include "iceberg/manifest.h"
#include "iceberg/metadata_json.h"
#include "maintenance/checked_tables.h"
#include "storage/local_store.h"

namespace tarn {
namespace {

using namespace iceberg;

class Walker {
 public:
  Walker(ObjectStore& store, Timestamp expiring, Reachable known = {})
      : store_(store), expiring_ms_(to_millis(expiring)), found_(std::move(known)) {}

  void visit(const std::string& location, Content::Kind kind) {
    is_new(location);
    if (kind == Content::Kind::kTable)
      note(visit_metadata(location), location.substr(0, location.rfind("/metadata/")));
  }
  void visit(const TableMetadata& table) {
    for (const StatisticsFile& file : table.statistics) is_new(file.path);
    for (const Snapshot& snapshot : table.snapshots) {
      const bool is_retained = snapshot.timestamp_ms > expiring_ms_ || table.is_named_by_ref(snapshot);
      if (is_retained && (snapshot.manifest_list.empty() || is_new(snapshot.manifest_list)))
        note(visit_snapshot(table, snapshot), table.location);
    }
  }
  Reachable take() { return std::move(found_); }

 private:
  void note(const Status& status, const std::string& folder) {
    if (!status) found_.problems.push_back(status.error().message);
    if (failed_with(status, ErrorKind::kDamaged))
      found_.damaged_folders[status.error().message] = canonical_uri(folder);
  }

  bool is_new(const std::string& uri, ReachableFile file = {}) {
    return found_.files.emplace(canonical_uri(uri), file).second;
  }

  Status visit_metadata(const std::string& location) {
    visit(TRY(or_damaged(location, parse_metadata(TRY(read_table_file(store_, location))))));
    return {};
  }

  Status visit_snapshot(const TableMetadata& table, const Snapshot& snapshot) {
    for (const Manifest& manifest : TRY(read_manifest_list(store_, &snapshot))) {
      if (is_new(manifest.path, {manifest.length})) note(visit_manifest(table, manifest), table.location);
    }
    return {};
  }

  Status visit_manifest(const TableMetadata& table, const Manifest& manifest) {
    for (const auto& [status, snapshot_id, sequence, file_sequence, file] :
         TRY(read_manifest(store_, table, manifest))) {
      if (status != EntryStatus::kDeleted) {
        is_new(file.path, {file.size, ascii_lower(file.format) == "parquet" ? file.record_count : -1});
      }
    }
    return {};
  }

  ObjectStore& store_;
  const std::int64_t expiring_ms_;
  Reachable found_;
};

}  // namespace

Result<Reachable> find_reachable(const Lake& lake, Timestamp expiring) {
  Walker walker(lake.store, expiring);
  if (!lake.builtin) {
    for (const TableName& name : TRY(checked_tables(lake))) {
      walker.visit(TRY(lake.catalog.load_table(kMainBranch, name)).metadata);
    }
    return walker.take();
  }
  for (const auto& [location, kind] : TRY(lake.builtin->graph().retained(expiring))) {
    walker.visit(location, kind);
  }
  return walker.take();
}

Status extend_reachable(const Lake& lake, Reachable& reachable) {
  auto locations = TRY(lake.builtin->graph().retained(Timestamp::min()));
  std::erase_if(locations,
                [&](const auto& one) { return reachable.files.contains(canonical_uri(one.first)); });
  Walker walker(lake.store, Timestamp::min(), std::move(reachable));
  for (const auto& [location, kind] : locations) walker.visit(location, kind);
  reachable = walker.take();
  return {};
}

}  // namespace tarn
