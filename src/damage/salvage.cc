#include "damage/salvage.h"

#include <algorithm>

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "catalog/table_edit.h"
#include "iceberg/delete_target.h"
#include "table/row_origins.h"
#include "table/system_columns.h"

namespace tarn {
namespace {

using iceberg::FileContent;
using iceberg::ManifestEntry;
using iceberg::Snapshot;
using iceberg::TableMetadata;

// The current snapshot, or else its nearest ancestor, whose manifest list can be read. Null if there is none.
const Snapshot* latest_with_list(ObjectStore& store, const TableMetadata& table) {
  const Snapshot* snapshot = table.current_snapshot();
  for (std::size_t steps = 0; snapshot && steps < table.snapshots.size(); ++steps) {
    if (!failed_with(iceberg::read_manifest_list(store, snapshot), ErrorKind::kDamaged)) return snapshot;
    snapshot = table.find_snapshot(snapshot->parent_id);
  }
  return nullptr;
}

void set_totals(Snapshot& snapshot, const std::vector<iceberg::DataFile>& files) {
  constexpr std::array kRowKeys{"total-records", "total-position-deletes", "total-equality-deletes"};
  std::map<std::string, std::int64_t> totals{
      {"total-data-files", 0}, {"total-delete-files", 0}, {"total-files-size", 0}};
  for (const char* key : kRowKeys) totals[key] = 0;
  for (const iceberg::DataFile& file : files) {
    ++totals[file.content == FileContent::kData ? "total-data-files" : "total-delete-files"];
    totals[kRowKeys[std::to_underlying(file.content)]] += file.record_count;
    totals["total-files-size"] += file.size;
  }
  for (const auto& [key, total] : totals) snapshot.summary[key] = std::to_string(total);
}

}  // namespace

Salvage::Salvage(const Lake& lake, TableName table)
    : lake_(lake),
      table_(std::move(table)),
      inspector_(lake.store, [&lake](const auto& metadata, const auto& file) {
        return iceberg::check_contents(lake.store, metadata, file);
      }) {}

Status Salvage::refresh() {
  const TableDamage damage = TRY(find_damage(lake_, table_, inspector_));
  if (!damage.files.empty() && salvaged_.empty()) {
    log::warn("rebuilding {} without {}: {}. Rows in there that Tarn did not load are lost", table_.text(),
              count_of(std::ssize(damage.files), "file"), damage.files.begin()->second);
  }
  loss_ = damage.loss;
  salvaged_.clear();
  earlier_ = {.branch = lake_.branch,
              .note = {.message = "Set aside the damaged metadata of " + table_.text()}};
  for (const TableName& name : with_companions(lake_, table_)) {
    auto found = lake_.catalog.find_table(lake_.branch, name);
    const bool is_unreadable = failed_with(found, ErrorKind::kDamaged);
    std::optional<Table> table = TRY(is_unreadable ? go_back(name) : std::move(found));
    const Snapshot* snapshot = table ? table->metadata.current_snapshot() : nullptr;
    if (snapshot && (is_unreadable || !TRY(inspector_.inspect(table->metadata, snapshot)).empty())) {
      TRY(keep_sound_files(table->metadata, is_unreadable));
    } else if (!is_unreadable) {
      continue;
    }
    salvaged_[name] = std::move(table);
  }
  return {};
}

// Only the built-in catalog reads metadata files, so only it finds one damaged.
Result<std::optional<Table>> Salvage::go_back(const TableName& name) {
  constexpr std::int64_t kMaxVersions = 100;
  const CommitGraph& graph = lake_.builtin->graph();
  const auto head = TRY(graph.head_of(lake_.branch));
  const Key key = name.key();
  const auto present = earlier_.expected[key] = TRY(graph.content(head, key));
  earlier_.changes[key] = std::nullopt;
  for (const Commit& commit : TRY(graph.history(head, kMaxVersions, key))) {
    const auto version = commit.changes.find(key);
    if (commit.expired || version == commit.changes.end()) continue;
    if (!present || !version->second || version->second->id != present->id) break;
    auto table = lake_.builtin->read_table(key, *version->second);
    if (failed_with(table, ErrorKind::kDamaged)) continue;
    earlier_.changes[key] = version->second;
    return TRY(table);
  }
  return std::nullopt;
}

// Of an earlier version, only files with rows of other engines are of use: Tarn's may have been replaced
// since.
Status Salvage::keep_sound_files(TableMetadata& table, bool is_earlier) {
  Snapshot& current = *std::ranges::find(table.snapshots, table.current_snapshot()->id, &Snapshot::id);
  const Snapshot* source = latest_with_list(lake_.store, table);
  const bool drops_loaded = (is_earlier || source != &current) && table.schema().find(kRunIdColumn);
  const iceberg::Damage damage = TRY(inspector_.inspect(table, source));
  const auto is_unwanted = [&](const ManifestEntry& entry) {
    return entry.status == iceberg::EntryStatus::kDeleted || damage.contains(entry.file.path) ||
           damage.contains(std::string(iceberg::delete_target(entry.file))) ||
           (drops_loaded && entry.file.content == FileContent::kData &&
            !run_ids_in(entry.file, table.schema()).first.empty());
  };

  std::vector<iceberg::Manifest> manifests;
  std::vector<iceberg::DataFile> files;
  bool loses_deletes = false;
  for (const iceberg::Manifest& manifest : TRY(iceberg::read_manifest_list(lake_.store, source))) {
    loses_deletes |= manifest.holds_deletes && damage.contains(manifest.path);
    if (damage.contains(manifest.path)) continue;
    std::vector<ManifestEntry> entries = TRY(iceberg::read_manifest(lake_.store, table, manifest));
    loses_deletes |=
        manifest.holds_deletes && std::ranges::any_of(entries, [&](const ManifestEntry& entry) {
          return entry.status != iceberg::EntryStatus::kDeleted && damage.contains(entry.file.path);
        });
    std::erase_if(entries, is_unwanted);
    for (ManifestEntry& entry : entries) {
      entry.status = iceberg::EntryStatus::kExisting;
      files.push_back(entry.file);
    }
    if (!entries.empty())
      manifests.push_back(TRY(iceberg::write_manifest(lake_.store, table, current, entries)));
  }
  // Such a loss is total, so all of Tarn's own rows go, the deleted ones among them.
  if (loses_deletes && std::ranges::any_of(files, [&](const iceberg::DataFile& file) {
        return file.content == FileContent::kData &&
               (!table.schema().find(kRunIdColumn) || run_ids_in(file, table.schema()).first.empty());
      })) {
    log::warn(
        "{} has lost delete files, so rows that another engine wrote may show again although they were "
        "deleted. To avoid that, roll this replay back and run `tarn restore SOURCE --repair`",
        table_.text());
  }
  set_totals(current, files);
  current.manifest_list =
      fmt::format("{}/metadata/snap-{}-2-{}.avro", table.location, current.id, random_uuid());
  return iceberg::write_manifest_list(lake_.store, current, manifests);
}

Result<std::optional<Table>> Salvage::find_table(const std::string& ref, const TableName& name) {
  if (ref == lake_.branch && salvaged_.contains(name)) return salvaged_.at(name);
  return lake_.catalog.find_table(ref, name);
}

Status Salvage::commit(const std::string& branch, std::span<const TableChange> changes,
                       const std::string& message) {
  // A companion that the replay had no need to change must lose its damaged files all the same.
  std::vector<TableChange> all;
  for (const auto& [name, table] : salvaged_) {
    if (!table || std::ranges::contains(changes, name, &TableChange::table)) continue;
    TableEdit edit(*table);
    TRY(edit.add_snapshot(lake_.store, {.replaces_rows = true}, lake_.clock.now()));
    all.push_back(edit.change());
  }
  all.append_range(changes);
  // A crash between the two leaves an earlier version, whose missing crawls `tarn status` names.
  if (!earlier_.changes.empty()) TRY(lake_.builtin->commit(earlier_));
  return lake_.catalog.commit(branch, all, message);
}

}  // namespace tarn
