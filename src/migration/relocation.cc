#include "migration/relocation.h"

#include <ranges>

#include "base/parallel.h"
#include "base/text.h"
#include "datafile/delete_writer.h"
#include "datafile/position_deletes.h"
#include "iceberg/damage.h"
#include "iceberg/metadata_file.h"
#include "iceberg/metadata_json.h"

namespace tarn {
namespace {

using namespace iceberg;

// Every file is rewritten under its own name, from what it says now, so a second pass repairs a broken-off
// one.
class Relocator {
 public:
  Relocator(ObjectStore& store, const Move& move, ObjectStore* source)
      : store_(store), move_(move), source_(source), reader_(source ? *source : store) {}

  Status move_view(const std::string& location) {
    Json view = TRY(or_damaged(
        location, metadata_text(TRY(read_table_file(reader_, present(location)))).and_then(parse_json)));
    view["location"] = move_(view.value("location", ""));
    return write_metadata_file(store_, move_(location), dump(view));
  }

  Status move_table(const std::string& location) {
    TableMetadata table =
        TRY(or_damaged(location, parse_metadata(TRY(read_table_file(reader_, present(location))))));
    TRY(table.check_writable());
    table.location = move_(table.location);
    for (std::string& value : std::views::values(table.properties)) value = move_(value);
    for (auto& entry : table.metadata_log) entry.file = move_(entry.file);
    for (StatisticsFile& file : table.statistics) {
      to_copy_.insert(file.path);
      Json entry = TRY(parse_json(file.json));
      entry["statistics-path"] = file.path = move_(file.path);
      file.json = dump(entry);
    }
    for (Snapshot& snapshot : table.snapshots) TRY(pass_damage(move_snapshot(table, snapshot)));
    return write_metadata_file(store_, move_(location), format_metadata(table));
  }

  Status copy_data() const {
    if (!source_) return {};
    const std::vector paths(to_copy_.begin(), to_copy_.end());
    return parallel_for(paths.size(), [&](std::size_t i) {
      if (move_(paths[i]) == paths[i]) return Status();
      const Status copied = copy_object(*source_, paths[i], store_, move_(paths[i]));
      return failed_with(copied, ErrorKind::kNotFound) ? Status() : copied;
    });
  }

  // What names a damaged file names its new place all the same, so nothing leads back to the old lake.
  Status pass_damage(const Status& status) {
    if (!failed_with(status, ErrorKind::kDamaged)) return status;
    has_met_damage_ = true;
    return {};
  }
  bool has_met_damage() const { return has_met_damage_; }

 private:
  std::string present(const std::string& uri) const { return source_ ? uri : move_(uri); }

  // One that is outside the warehouse is not Tarn's to rewrite.
  Result<std::string> new_place(const std::string& uri) const {
    std::string place = move_(uri);
    if (place.starts_with(move_.to + "/")) return place;
    return fail("{} is outside the warehouse, so its table cannot be moved; drop that table first", uri);
  }

  Status move_snapshot(const TableMetadata& table, Snapshot& snapshot) {
    const Snapshot before{.manifest_list = present(snapshot.manifest_list)};
    snapshot.manifest_list = TRY(new_place(snapshot.manifest_list));
    if (!lists_.insert(snapshot.manifest_list).second) return {};
    std::vector<Manifest> manifests = TRY(read_manifest_list(reader_, &before));
    for (Manifest& manifest : manifests) {
      const std::string path = TRY(new_place(manifest.path));
      const auto move_one = [&]() -> Status {
        if (!lengths_.contains(path)) lengths_[path] = TRY(move_manifest(table, manifest));
        manifest.path = path;
        manifest.length = lengths_[path];
        return complete_tallies(store_, table, manifest);
      };
      TRY(pass_damage(move_one()));
      manifest.path = path;
    }
    return write_manifest_list(store_, snapshot, manifests);
  }

  Result<std::int64_t> move_manifest(const TableMetadata& table, Manifest manifest) {
    const std::string path = move_(manifest.path);
    manifest.path = present(manifest.path);
    // An earlier pass may have rewritten it, and not yet its list.
    if (!source_) manifest.length = TRY(open_table_file(store_, path))->size();
    std::vector<ManifestEntry> entries = TRY(read_manifest(reader_, table, manifest));
    if (entries.empty()) {
      to_copy_.insert(manifest.path);
      return manifest.length;
    }
    for (ManifestEntry& entry : entries) {
      DataFile& file = entry.file;
      if (entry.status != EntryStatus::kDeleted && file.content == FileContent::kPositionDeletes) {
        TRY(pass_damage(move_deletes(file)));
      } else if (entry.status != EntryStatus::kDeleted) {
        to_copy_.insert(file.path);
      }
      file.path = move_(file.path);
      file.referenced_data_file = file.referenced_data_file.transform(move_);
    }
    const Snapshot owner{.id = manifest.added_snapshot_id, .sequence_number = manifest.sequence_number};
    return TRY(write_manifest(store_, table, owner, entries, path)).length;
  }

  Status move_deletes(DataFile& file) {
    const std::string path = TRY(new_place(file.path));
    if (!deletes_.contains(path)) {
      deletes_[path] = TRY(within(file.path, rewrite_deletes(present(file.path), path)));
    }
    DataFile written = deletes_[path];
    written.spec_id = file.spec_id;
    written.partition = std::move(file.partition);
    written.referenced_data_file = std::move(file.referenced_data_file);
    written.sort_order_id.reset();
    file = std::move(written);
    return {};
  }

  Result<DataFile> rewrite_deletes(const std::string& from, const std::string& to) const {
    RowPositions before;
    TRY(read_position_deletes(reader_, from, [&](std::string_view path, std::int64_t position) {
      const auto known = before.find(path);
      (known == before.end() ? before[std::string(path)] : known->second).push_back(position);
    }));
    RowPositions rows;
    for (const auto& [path, positions] : before) rows[move_(path)].append_range(positions);
    for (auto& positions : std::views::values(rows)) sort_positions(positions);
    return write_delete_file(store_, {.path = to}, rows);
  }

  ObjectStore& store_;
  const Move& move_;
  ObjectStore* const source_;
  ObjectStore& reader_;
  std::set<std::string> to_copy_;
  bool has_met_damage_ = false;
  // What is done, by its new path.
  std::set<std::string> lists_;
  std::map<std::string, std::int64_t> lengths_;
  std::map<std::string, DataFile> deletes_;
};

}  // namespace

Result<bool> relocate_tables(const Lake& lake, const Move& move, ObjectStore* source) {
  Relocator relocator(lake.store, move, source);
  for (const auto& [location, kind] : TRY(lake.builtin->graph().retained(Timestamp::min()))) {
    if (!move(location).starts_with(move.to + "/")) continue;
    TRY(relocator.pass_damage(kind == Content::Kind::kTable ? relocator.move_table(location)
                                                            : relocator.move_view(location)));
  }
  TRY(relocator.copy_data());
  TRY(lake.builtin->graph().relocate(move));
  return !relocator.has_met_damage();
}

}  // namespace tarn
