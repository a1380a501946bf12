#include "iceberg/update.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "iceberg/json_integers.h"

namespace tarn::iceberg {
namespace {

Status require(bool holds, std::string_view otherwise) {
  if (!holds) return fail(ErrorKind::kConflict, "Requirement failed: {}", otherwise);
  return {};
}

Status valid_if(bool holds, std::string_view otherwise) {
  if (!holds) return fail(ErrorKind::kUsage, "{}", otherwise);
  return {};
}

struct Checker {
  const TableMetadata& table;

  Status operator()(AssertCreate /*unused*/) const { return require(false, "table already exists"); }
  Status operator()(const AssertTableUuid& r) const {
    return require(ascii_lower(table.uuid) == ascii_lower(r.uuid), "UUID does not match");
  }
  Status operator()(const AssertRefSnapshotId& r) const {
    return require(
        table.snapshot_id_of(r.ref) == r.snapshot_id,
        fmt::format("branch {} {}", r.ref, r.snapshot_id ? "has changed" : "was created concurrently"));
  }
  Status operator()(AssertCurrentSchemaId r) const {
    return require(table.current_schema_id == r.id, "current schema changed");
  }
  Status operator()(AssertLastAssignedFieldId r) const {
    return require(table.last_column_id == r.id, "last assigned field id changed");
  }
  Status operator()(AssertDefaultSpecId r) const {
    return require(table.default_spec_id == r.id, "default partition spec changed");
  }
  Status operator()(AssertLastAssignedPartitionId r) const {
    return require(table.last_partition_id == r.id, "last assigned partition id changed");
  }
  Status operator()(AssertDefaultSortOrderId r) const {
    return require(table.default_sort_order_id == r.id, "default sort order changed");
  }
};

Status check_fields(const std::vector<Field>& fields, std::set<int>& ids) {
  std::set<std::string_view> names;
  for (const Field& field : fields) {
    if (!ids.insert(field.id).second || !names.insert(field.name).second) {
      return fail(ErrorKind::kUsage, "the field `{}` repeats the name or the id of another",
                  excerpt(field.name));
    }
    TRY(check_fields(field.type.fields, ids));
  }
  return {};
}

// A table's schemas, partition specs or sort orders, of which one is in use.
template <typename T>
struct Choices {
  std::string_view noun;
  std::vector<T>& all;
  int& chosen;
  std::optional<int> last_added;

  void add(T item, int least_id) {
    for (const T& other : all) {
      item.id = other.id;
      if (item == other) {
        last_added = other.id;
        return;
      }
      least_id = std::max(least_id, other.id + 1);
    }
    last_added = item.id = least_id;
    all.push_back(std::move(item));
  }

  Status choose(int id) {
    chosen = id == kLastAdded ? last_added.value_or(id) : id;
    return valid_if(std::ranges::contains(all, chosen, &T::id), fmt::format("there is no {} {}", noun, id));
  }

  Status remove(const std::vector<int>& ids) {
    std::erase_if(all, [&](const T& item) { return std::ranges::contains(ids, item.id); });
    return valid_if(!std::ranges::contains(ids, chosen),
                    fmt::format("the {} in use cannot be removed", noun));
  }
};

struct Applier {
  TableMetadata& table;
  Choices<Schema> schemas{"schema", table.schemas, table.current_schema_id};
  Choices<PartitionSpec> specs{"partition spec", table.specs, table.default_spec_id};
  Choices<SortOrder> orders{"sort order", table.sort_orders, table.default_sort_order_id};

  Status operator()(const AssignUuid& update) {
    TRY(valid_if(table.uuid.empty() || table.uuid == update.uuid, "a table's UUID cannot change"));
    table.uuid = update.uuid;
    return {};
  }

  Status operator()(UpgradeFormatVersion update) {
    return valid_if(update.version == kFormatVersion,
                    fmt::format("Tarn keeps tables in format version {} only, and not {}", kFormatVersion,
                                update.version));
  }

  Status operator()(const SetLocation& update) {
    table.location = update.location;
    return {};
  }

  Status operator()(const AddSchema& update) {
    std::set<int> ids;
    TRY(check_fields(update.schema.fields, ids));
    TRY(valid_if(
        std::ranges::all_of(update.schema.identifier_field_ids, [&](int id) { return ids.contains(id); }),
        "an identifier field is not in the schema"));
    schemas.add(update.schema, 0);
    table.last_column_id = std::max(table.last_column_id, update.schema.highest_field_id());
    return {};
  }

  Status operator()(const AddSpec& update) {
    PartitionSpec spec = update.spec;
    for (PartitionField& field : spec.fields) {
      if (field.field_id == 0) field.field_id = table.last_partition_id + 1;
      TRY(valid_if(field.field_id > kNoPartitionFieldId, "partition field ids start at 1000"));
      table.last_partition_id = std::max(table.last_partition_id, field.field_id);
    }
    specs.add(std::move(spec), 0);
    return {};
  }

  // Id 0 is kept for the order that has no fields.
  Status operator()(const AddSortOrder& update) {
    if (!update.order.fields.empty()) {
      orders.add(update.order, 1);
      return {};
    }
    if (!std::ranges::contains(orders.all, 0, &SortOrder::id)) orders.all.emplace_back();
    orders.last_added = 0;
    return {};
  }

  Status operator()(SetCurrentSchema update) { return schemas.choose(update.id); }
  Status operator()(SetDefaultSpec update) { return specs.choose(update.id); }
  Status operator()(SetDefaultSortOrder update) { return orders.choose(update.id); }
  Status operator()(const RemoveSchemas& update) { return schemas.remove(update.ids); }
  Status operator()(const RemoveSpecs& update) { return specs.remove(update.ids); }

  Status operator()(const SetProperties& update) {
    for (const auto& [key, value] : update.properties) table.properties[key] = value;
    return {};
  }

  Status operator()(const RemoveProperties& update) {
    for (const std::string& key : update.keys) table.properties.erase(key);
    return {};
  }

  Status operator()(const AddSnapshot& update) {
    const Snapshot& snapshot = update.snapshot;
    // One that replaces the whole table has no parent, and no order to keep.
    TRY(require(snapshot.sequence_number > table.last_sequence_number || !snapshot.parent_id,
                "the sequence number is taken"));
    TRY(require(!table.find_snapshot(snapshot.id), "the snapshot exists already"));
    table.snapshots.push_back(snapshot);
    table.last_sequence_number = std::max(table.last_sequence_number, snapshot.sequence_number);
    table.last_updated_ms = std::max(table.last_updated_ms, snapshot.timestamp_ms);
    return {};
  }

  Status operator()(const RemoveSnapshots& update) {
    const auto is_named = [&](std::int64_t id) { return std::ranges::contains(update.ids, id); };
    std::erase_if(table.refs, [&](const auto& ref) { return is_named(ref.second.snapshot_id); });
    table.remove_snapshots([&](const Snapshot& snapshot) { return is_named(snapshot.id); });
    return {};
  }

  Status operator()(const SetSnapshotRef& update) {
    TRY(valid_if(table.find_snapshot(update.ref.snapshot_id),
                 fmt::format("there is no snapshot {}", update.ref.snapshot_id)));
    TRY(valid_if(update.ref.type == "branch" || (update.ref.type == "tag" && update.name != kMainRef),
                 "a snapshot ref is a `branch` or a `tag`, and main is a branch"));
    table.refs[update.name] = update.ref;
    return {};
  }

  Status operator()(const RemoveSnapshotRef& update) {
    table.refs.erase(update.name);
    return {};
  }

  Status operator()(const SetStatistics& update) {
    TRY((*this)(RemoveStatistics{update.file.of_partitions, update.file.snapshot_id}));
    table.statistics.push_back(update.file);
    return {};
  }

  Status operator()(RemoveStatistics update) {
    std::erase_if(table.statistics, [&](const StatisticsFile& file) {
      return file.of_partitions == update.of_partitions && file.snapshot_id == update.snapshot_id;
    });
    return {};
  }

  Status operator()(const AddEncryptionKey& update) {
    table.encryption_keys.try_emplace(update.id, update.json);
    return {};
  }

  Status operator()(const RemoveEncryptionKey& update) {
    table.encryption_keys.erase(update.id);
    return {};
  }
};

Status check_whole(const TableMetadata& table) {
  TRY(valid_if(!table.uuid.empty() && !table.location.empty() && table.find_schema(table.current_schema_id) &&
                   std::ranges::contains(table.sort_orders, table.default_sort_order_id, &SortOrder::id),
               "a table needs a UUID, a location, a schema and a default sort order"));
  // What is added comes last, and has the greatest id.
  TRY(valid_if(std::max({table.last_column_id, table.last_partition_id, table.schemas.back().id,
                         table.specs.back().id, table.sort_orders.back().id}) <= kMaxId,
               "the table has run out of ids"));
  if (const auto bound = table.bind(table.default_spec_id); !bound) {
    return valid_if(false, bound.error().message);
  }
  for (const SortField& field : table.sort_order().fields) {
    TRY(valid_if(table.find_field(field.source_id), "the sort order names a column that the table lacks"));
  }
  return {};
}

}  // namespace

Status check(std::span<const Requirement> requirements, const TableMetadata* table) {
  for (const Requirement& requirement : requirements) {
    TRY(table ? std::visit(Checker{*table}, requirement)
              : require(std::holds_alternative<AssertCreate>(requirement), "table does not exist"));
  }
  return {};
}

Result<TableMetadata> apply(TableMetadata table, std::span<const Update> updates, Timestamp now) {
  TRY(table.check_writable());
  // Iceberg's Java library refuses a table whose logs run backwards, as they would after a clock is set back.
  table.last_updated_ms = std::max(table.last_updated_ms, to_millis(now));
  const auto current_before = table.snapshot_id_of(kMainRef);
  const std::int64_t sequence_before = table.last_sequence_number;

  Applier applier{table};
  for (const Update& update : updates) TRY(std::visit(applier, update));
  if (table.specs.empty()) table.specs.emplace_back();
  if (table.sort_orders.empty()) table.sort_orders.emplace_back();
  TRY(check_whole(table));

  // Only where a change ends is logged: time travel must not stop in the middle of a transaction.
  if (const Snapshot* current = table.current_snapshot(); current && current->id != current_before) {
    auto& log = table.snapshot_log;
    const std::int64_t time =
        current->sequence_number > sequence_before ? current->timestamp_ms : table.last_updated_ms;
    log.push_back({log.empty() ? time : std::max(time, log.back().timestamp_ms), current->id});
  }
  return table;
}

std::vector<Update> updates_to_create(const TableMetadata& table) {
  return {AssignUuid{table.uuid},
          UpgradeFormatVersion{kFormatVersion},
          AddSchema{table.schema()},
          SetCurrentSchema{},
          AddSpec{table.spec()},
          SetDefaultSpec{},
          AddSortOrder{table.sort_order()},
          SetDefaultSortOrder{},
          SetLocation{table.location},
          SetProperties{table.properties}};
}

}  // namespace tarn::iceberg
