#include "datafile/inspector.h"

#include <vector>

#include "base/parallel.h"
#include "base/text.h"
#include "datafile/deletion_vector.h"
#include "datafile/parquet_file.h"
#include "iceberg/damage.h"

namespace tarn::iceberg {
namespace {

template <typename T>
Result<Damage> damage_in(const std::string& uri, const Result<T>& read) {
  if (read) return Damage();
  if (read.error().kind != ErrorKind::kDamaged) return std::unexpected(read.error());
  return Damage{{uri, read.error().message}};
}

}  // namespace

Result<Damage> Inspector::inspect(const TableMetadata& table, const Snapshot* snapshot) {
  if (!snapshot) return Damage();
  if (!snapshot->manifest_list.empty()) return inspect(table, *snapshot, snapshot->manifest_list);
  Damage all;
  for (const std::string& path : snapshot->manifests) {
    all.insert_range(TRY(inspect(table, Snapshot{.manifests = {path}}, path)));
  }
  return all;
}

Result<Damage> Inspector::inspect(const TableMetadata& table, const Snapshot& snapshot,
                                  const std::string& root) {
  if (seen_.contains(root)) return seen_.at(root);
  const auto manifests = read_manifest_list(store_, &snapshot);
  Damage all = TRY(damage_in(root, manifests));
  for (const Manifest& manifest : manifests.value_or({})) {
    if (!seen_.contains(manifest.path)) seen_[manifest.path] = TRY(inspect(table, manifest));
    all.insert_range(seen_.at(manifest.path));
  }
  return seen_[root] = all;
}

Result<Damage> Inspector::inspect(const TableMetadata& table, const Manifest& manifest) {
  auto entries = read_manifest(store_, table, manifest);
  if (!entries) return damage_in(manifest.path, entries);
  std::erase_if(*entries, [](const ManifestEntry& entry) { return entry.status == EntryStatus::kDeleted; });
  std::vector<Damage> found(entries->size());
  TRY(parallel_for(found.size(), [&](std::size_t i) -> Status {
    const DataFile& file = (*entries)[i].file;
    // Each vector of a Puffin file is checked by itself.
    const bool is_known = seen_.contains(file.path) && !is_deletion_vector(file);
    found[i] = is_known ? seen_.at(file.path) : TRY(damage_in(file.path, check_(table, file)));
    return {};
  }));
  Damage all;
  for (std::size_t i = 0; i < found.size(); ++i) {
    seen_[(*entries)[i].file.path].insert_range(found[i]);
    all.insert_range(found[i]);
  }
  return all;
}

Status check_contents(ObjectStore& store, const TableMetadata& table, const DataFile& file) {
  if (ascii_lower(file.format) == "parquet") return TRY(ParquetFile::open(store, table, file)).check_pages();
  if (TRY(open_table_file(store, file.path))->size() < file.size)
    return damaged(file.path, "it is cut short");
  PositionSet none(0);
  return is_deletion_vector(file) ? read_deletion_vector(store, file, none) : Status();
}

}  // namespace tarn::iceberg
