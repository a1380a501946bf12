#include "iceberg/table_metadata.h"

#include <algorithm>
#include <ranges>

namespace tarn::iceberg {
namespace {

template <typename T, typename Id>
const T* find_by_id(const std::vector<T>& items, Id id) {
  const auto found = std::ranges::find(items, id, &T::id);
  return found == items.end() ? nullptr : &*found;
}

}  // namespace

std::string_view Snapshot::operation() const {
  const auto found = summary.find("operation");
  return found == summary.end() ? std::string_view() : found->second;
}

std::optional<std::int64_t> Snapshot::count(std::string_view summary_key) const {
  const auto found = summary.find(summary_key);
  return found == summary.end() ? std::nullopt : parse_integer(found->second);
}

Status TableMetadata::check_writable() const {
  if (is_writable()) return {};
  return fail(ErrorKind::kUsage,
              "the table at {} is in Iceberg format version {}, which Tarn reads but does not write; {}",
              location, format_version,
              format_version < kFormatVersion
                  ? "set its property format-version to 2 in another engine, or use another table"
                  : "change it with another engine, or use another table");
}

const SortOrder& TableMetadata::sort_order() const { return *find_by_id(sort_orders, default_sort_order_id); }

const Schema* TableMetadata::find_schema(int id) const { return find_by_id(schemas, id); }

const PartitionSpec* TableMetadata::find_spec(int id) const { return find_by_id(specs, id); }

const Snapshot* TableMetadata::find_snapshot(std::optional<std::int64_t> id) const {
  return id ? find_by_id(snapshots, *id) : nullptr;
}

std::optional<std::int64_t> TableMetadata::snapshot_id_of(std::string_view ref) const {
  const auto found = refs.find(ref);
  if (found == refs.end()) return std::nullopt;
  return found->second.snapshot_id;
}

const Field* TableMetadata::find_field(int id) const {
  if (const Field* field = schema().find(id)) return field;
  for (const Schema& earlier : std::views::reverse(schemas)) {
    if (const Field* field = earlier.find(id)) return field;
  }
  return nullptr;
}

Result<BoundSpec> TableMetadata::bind(int spec_id) const {
  const PartitionSpec* found = find_spec(spec_id);
  if (!found) return fail("the table has no partition spec {}", spec_id);
  BoundSpec bound{*found};
  for (const PartitionField& field : found->fields) {
    const Field* source = find_field(field.source_id);
    // A void field may outlive every schema that had its column, and an unknown one may have several.
    const Field gone{.type = {TypeKind::kInt}};
    if (!source && field.transform.tells_nothing()) source = &gone;
    if (!source || !field.transform.accepts(source->type)) {
      return fail("the partition field `{}` has no column that {} applies to", field.name,
                  field.transform.text());
    }
    bound.source_types.push_back(source->type);
    bound.result_types.push_back(field.transform.result_type(source->type));
  }
  return bound;
}

bool TableMetadata::has_sources(const PartitionSpec& spec) const {
  return std::ranges::all_of(spec.fields,
                             [&](const PartitionField& field) { return schema().find(field.source_id); });
}

bool TableMetadata::is_named_by_ref(const Snapshot& snapshot) const {
  return std::ranges::contains(std::views::values(refs), snapshot.id, &SnapshotRef::snapshot_id);
}

void TableMetadata::remove_snapshots(const std::function<bool(const Snapshot&)>& is_unwanted) {
  std::erase_if(snapshots, [&](const Snapshot& snapshot) {
    return is_unwanted(snapshot) && !is_named_by_ref(snapshot);
  });
  std::erase_if(statistics, [&](const StatisticsFile& file) { return !find_snapshot(file.snapshot_id); });
  // A gap in the log would answer time travel with the wrong snapshot, so all before the last gap goes too.
  const auto last_gone = std::ranges::find_if(std::views::reverse(snapshot_log), [&](const auto& entry) {
    return !find_snapshot(entry.snapshot_id);
  });
  snapshot_log.erase(snapshot_log.begin(), last_gone.base());
}

}  // namespace tarn::iceberg
