#include "iceberg/snapshot_writer.h"

#include <algorithm>
#include <bit>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "base/random.h"
#include "iceberg/delete_target.h"

namespace tarn::iceberg {
namespace {

// Manifests are merged like the digits of a base-8 counter: eight of about one size become one of the next.
// So an entry is rewritten three times at most before its manifest is full and is left alone. Keeping full
// ones this small lets a scan skip most of a large table by their partition ranges.
constexpr std::size_t kManifestsPerTier = 8;
constexpr std::int64_t kFullManifest = 512;

int tier_of(const Manifest& manifest) {
  return (std::bit_width(static_cast<std::uint64_t>(manifest.live_files()) | 1U) - 1) / 3;
}

std::set<std::string> manifests_to_merge(const std::vector<Manifest>& manifests, bool all) {
  std::map<std::tuple<int, bool, int>, std::vector<std::string>> tiers;
  for (const Manifest& manifest : manifests) {
    if (manifest.live_files() == 0 || manifest.live_files() >= kFullManifest) continue;
    tiers[{manifest.spec_id, manifest.holds_deletes, all ? 0 : tier_of(manifest)}].push_back(manifest.path);
  }
  // One tier at a time, the lowest first: entries of different tiers would land in one manifest.
  std::set<std::string> paths;
  for (const auto& tier : std::views::values(tiers)) {
    if (tier.size() >= (all ? 2 : kManifestsPerTier) && (all || paths.empty())) paths.insert_range(tier);
  }
  return paths;
}

Status write_manifests(ObjectStore& store, const TableMetadata& table, const Snapshot& snapshot,
                       std::vector<ManifestEntry> entries, std::vector<Manifest>& manifests) {
  std::map<std::pair<int, bool>, std::vector<ManifestEntry>> groups;
  for (ManifestEntry& entry : entries) {
    groups[{entry.file.spec_id, entry.file.content == FileContent::kData}].push_back(std::move(entry));
  }
  for (auto& group : std::views::values(groups)) {
    if (std::ranges::none_of(
            group, [](const auto& entry) { return std::ranges::any_of(entry.file.partition, is_nan); })) {
      std::ranges::stable_sort(
          group, {}, [](const ManifestEntry& entry) -> const Partition& { return entry.file.partition; });
    }
    for (const auto part : std::views::chunk(std::span(group), kFullManifest)) {
      manifests.push_back(TRY(write_manifest(store, table, snapshot, part)));
    }
  }
  return {};
}

// A changelog scan learns from these which rows went. There are none for a spec that has lost a column, as
// such a spec is about to be removed, and with it all earlier snapshots.
std::vector<ManifestEntry> deleted_entries(const TableMetadata& table, const std::vector<LiveFile>& files,
                                           std::int64_t snapshot_id) {
  std::vector<ManifestEntry> entries;
  for (const LiveFile& file : files) {
    if (!table.has_sources(*table.find_spec(file.spec_id))) continue;
    entries.push_back(
        {EntryStatus::kDeleted, snapshot_id, file.sequence_number, file.file_sequence_number, file});
  }
  return entries;
}

struct Totals {
  std::int64_t data_files = 0;
  std::int64_t delete_files = 0;
  std::int64_t records = 0;
  std::int64_t position_deletes = 0;
  std::int64_t equality_deletes = 0;
  std::int64_t size = 0;

  template <typename File>
  explicit Totals(const std::vector<File>& files) {
    for (const DataFile& file : files) {
      ++(file.content == FileContent::kData ? data_files : delete_files);
      *std::array{&records, &position_deletes, &equality_deletes}[std::to_underlying(file.content)] +=
          file.record_count;
      size += file.size;
    }
  }
};

Properties summarize(const FileChanges& changes, const Snapshot* parent) {
  Properties summary = changes.summary;
  const Totals added(changes.added);
  const Totals removed(changes.removed);
  // Other engines look for new delete files only in the snapshots that are no appends.
  if (changes.same_rows) {
    summary["operation"] = "replace";
  } else if (changes.removed.empty() && added.delete_files == 0) {
    summary["operation"] = changes.replaces_rows ? "overwrite" : "append";
  } else {
    summary["operation"] = added.data_files == 0 ? "delete" : "overwrite";
  }

  const auto count = [&](std::string_view noun, std::string_view removal, std::int64_t Totals::* member) {
    if (added.*member > 0) summary[fmt::format("added-{}", noun)] = std::to_string(added.*member);
    if (removed.*member > 0) summary[fmt::format("{}-{}", removal, noun)] = std::to_string(removed.*member);
    const std::string total = fmt::format("total-{}", noun);
    if (changes.starts_empty) {
      summary[total] = std::to_string(added.*member);
    } else if (const auto before = parent ? parent->count(total) : 0) {
      summary[total] = std::to_string(*before + added.*member - removed.*member);
    }
  };
  count("data-files", "deleted", &Totals::data_files);
  count("records", "deleted", &Totals::records);
  count("files-size", "removed", &Totals::size);
  count("delete-files", "removed", &Totals::delete_files);
  count("position-deletes", "removed", &Totals::position_deletes);
  count("equality-deletes", "removed", &Totals::equality_deletes);
  return summary;
}

// Adds to the removed files those of position deletes that name a removed data file and no other.
Status remove_dangling_deletes(ObjectStore& store, const TableMetadata& table,
                               const std::vector<Manifest>& manifests, std::vector<LiveFile>& removed) {
  if (!std::ranges::contains(removed, FileContent::kData, &LiveFile::content)) return {};
  const std::set<std::string, std::less<>> paths(std::from_range,
                                                 std::views::transform(removed, &LiveFile::path));
  for (const Manifest& manifest : manifests) {
    if (!manifest.holds_deletes || manifest.live_files() == 0) continue;
    for (ManifestEntry& entry : TRY(read_manifest(store, table, manifest))) {
      if (entry.status != EntryStatus::kDeleted && paths.contains(delete_target(entry.file)) &&
          !paths.contains(entry.file.path)) {
        removed.push_back(
            {std::move(entry.file), entry.sequence_number, manifest.path, entry.file_sequence_number});
      }
    }
  }
  return {};
}

}  // namespace

std::int64_t count_mergeable(const std::vector<Manifest>& manifests) {
  return std::ssize(manifests_to_merge(manifests, true));
}

Result<Snapshot> write_snapshot(ObjectStore& store, const TableMetadata& table, const FileChanges& asked,
                                Timestamp now) {
  const Snapshot* parent = table.current_snapshot();
  std::vector<Manifest> inherited = TRY(read_manifest_list(store, asked.starts_empty ? nullptr : parent));
  for (Manifest& manifest : inherited) TRY(complete_tallies(store, table, manifest));
  FileChanges changes = asked;
  TRY(remove_dangling_deletes(store, table, inherited, changes.removed));

  Snapshot snapshot{.id = random_id(),
                    .parent_id = table.snapshot_id_of(kMainRef),
                    .sequence_number = table.last_sequence_number + 1,
                    .timestamp_ms = std::max(to_millis(now), table.last_updated_ms),
                    .summary = summarize(changes, parent),
                    .schema_id = table.current_schema_id};
  snapshot.manifest_list =
      fmt::format("{}/metadata/snap-{}.avro", table.location, snapshot.id);  // short, as 32 versions name it

  std::set<std::string> to_rewrite = manifests_to_merge(inherited, changes.merge_all_manifests);
  std::set<std::string> to_remove;
  for (const LiveFile& file : changes.removed) {
    to_rewrite.insert(file.manifest);
    to_remove.insert(file.path);
  }

  std::vector<Manifest> manifests;
  std::vector<ManifestEntry> added;
  added.reserve(changes.added.size());
  for (const DataFile& file : changes.added) added.push_back({.snapshot_id = snapshot.id, .file = file});
  TRY(write_manifests(store, table, snapshot, std::move(added), manifests));

  std::vector<ManifestEntry> carried;
  if (changes.starts_empty) carried = deleted_entries(table, changes.removed, snapshot.id);
  for (const Manifest& manifest : inherited) {
    if (!to_rewrite.contains(manifest.path)) {
      if (manifest.live_files() > 0) manifests.push_back(manifest);
      continue;
    }
    for (ManifestEntry& entry : TRY(read_manifest(store, table, manifest))) {
      if (entry.status == EntryStatus::kDeleted) continue;
      const bool removed = to_remove.erase(entry.file.path) > 0;
      entry.status = removed ? EntryStatus::kDeleted : EntryStatus::kExisting;
      if (removed) entry.snapshot_id = snapshot.id;
      carried.push_back(std::move(entry));
    }
  }
  if (!to_remove.empty() && !changes.starts_empty) {
    return fail(ErrorKind::kConflict, "{} is no longer part of the table", *to_remove.begin());
  }
  TRY(write_manifests(store, table, snapshot, std::move(carried), manifests));
  TRY(write_manifest_list(store, snapshot, manifests));
  return snapshot;
}

}  // namespace tarn::iceberg
