#include "catalog/table_edit.h"

#include <algorithm>

#include "base/log.h"
#include "base/random.h"

namespace tarn {

using namespace iceberg;

namespace {

std::vector<Field> without_ids(std::vector<Field> fields) {
  for (Field& field : fields) {
    field.id = 0;
    field.type.fields = without_ids(std::move(field.type.fields));
  }
  return fields;
}

}  // namespace

TableEdit::TableEdit(TableName name, std::optional<TableMetadata> base)
    : name_(std::move(name)), base_(std::move(base)), edited_(base_.value_or(TableMetadata())) {}

TableEdit::TableEdit(const Table& base) : TableEdit(base.name, base.metadata) {}

Result<TableEdit> TableEdit::begin(Catalog& catalog, const std::string& branch, const TableName& name,
                                   const std::optional<Table>& base, std::vector<Field> fields,
                                   std::span<const PartitionTerm> partitioning) {
  if (base) {
    TRY(within(name.text(), base->metadata.check_writable()));
    TableEdit edit(*base);
    TRY(edit.set_fields(std::move(fields)));
    return edit;
  }
  TRY(catalog.create_namespace(branch, name.space));
  const TableMetadata staged = TRY(catalog.stage_table(branch, name, fields, partitioning));
  TRY(within(name.text(), staged.check_writable()));
  if (!is_placeholder(staged)) {
    TableEdit edit(name, std::nullopt);
    TRY(edit.apply(updates_to_create(staged)));
    return edit;
  }
  TableEdit edit(name, staged);
  // An earlier try may have made it, with other columns.
  fields = without_ids(std::move(fields));
  if (fields != without_ids(staged.schema().fields)) TRY(edit.set_fields(std::move(fields)));
  TRY(edit.set_partitioning(partitioning));
  return edit;
}

Status TableEdit::set_fields(std::vector<Field> fields) {
  const TableMetadata& table = edited_;
  assign_field_ids(fields, table.last_column_id);
  if (fields == table.schema().fields) return {};
  Schema schema{std::ranges::max(table.schemas, {}, &Schema::id).id + 1, std::move(fields),
                table.schema().identifier_field_ids};
  std::erase_if(schema.identifier_field_ids,
                [&](int id) { return !schema.find(id) || !schema.find(id)->required; });
  return apply({AddSchema{schema}, SetCurrentSchema{}});
}

Status TableEdit::set_partitioning(std::span<const PartitionTerm> terms) {
  const PartitionSpec spec =
      TRY(make_spec(terms, edited_.schema(), edited_.specs, edited_.last_partition_id));
  if (spec.id == edited_.default_spec_id) return {};
  return edited_.find_spec(spec.id) ? apply({SetDefaultSpec{spec.id}})
                                    : apply({AddSpec{spec}, SetDefaultSpec{}});
}

Status TableEdit::set_properties(Properties properties) {
  std::erase_if(properties, [&](const auto& entry) {
    const auto present = edited_.properties.find(entry.first);
    return present != edited_.properties.end() && present->second == entry.second;
  });
  return properties.empty() ? Status() : apply({SetProperties{std::move(properties)}});
}

Status TableEdit::remove(const Expired& expired) {
  for (const std::string& ref : expired.refs) TRY(apply({RemoveSnapshotRef{ref}}));
  return apply({RemoveSnapshots{expired.snapshots}});
}

Status TableEdit::add_snapshot(ObjectStore& store, const FileChanges& changes, Timestamp now) {
  TRY(within(name_.text(), edited_.check_writable()));
  if (edited_.properties.contains(kPlaceholderKey)) TRY(apply({RemoveProperties{{kPlaceholderKey}}}));
  const Snapshot snapshot = TRY(write_snapshot(store, edited_, changes, now));
  SnapshotRef ref = edited_.refs.contains(kMainRef) ? edited_.refs.at(kMainRef) : SnapshotRef();
  ref.snapshot_id = snapshot.id;
  return apply({AddSnapshot{snapshot}, SetSnapshotRef{kMainRef, ref}});
}

Status TableEdit::forget_sourceless_specs() {
  RemoveSpecs specs;
  for (const PartitionSpec& spec : edited_.specs) {
    if (!edited_.has_sources(spec)) specs.ids.push_back(spec.id);
  }
  if (specs.ids.empty() || edited_.refs.size() > 1) return {};
  RemoveSnapshots snapshots;
  for (const Snapshot& snapshot : edited_.snapshots) {
    if (!edited_.is_named_by_ref(snapshot)) snapshots.ids.push_back(snapshot.id);
  }
  return apply({snapshots, specs});
}

std::optional<TableEdit> TableEdit::rebased(const std::optional<Table>& newer) const {
  if (!check(layout_requirements(), newer ? &newer->metadata : nullptr)) return std::nullopt;
  if (!newer) return *this;
  TableEdit edit(*newer);
  if (!edit.apply(updates_)) return std::nullopt;
  return edit;
}

TableChange TableEdit::change() const {
  TableChange change{name_, layout_requirements(), updates_};
  if (!base_) return change;
  change.requirements.emplace_back(AssertRefSnapshotId{kMainRef, base_->snapshot_id_of(kMainRef)});
  for (const Update& update : updates_) {
    if (const auto* ref = std::get_if<RemoveSnapshotRef>(&update)) {
      change.requirements.emplace_back(AssertRefSnapshotId{ref->name, base_->snapshot_id_of(ref->name)});
    }
  }
  return change;
}

Status TableEdit::apply(const std::vector<Update>& updates) {
  edited_ = TRY(iceberg::apply(edited_, updates, Timestamp()));
  updates_.append_range(updates);
  return {};
}

std::vector<Requirement> TableEdit::layout_requirements() const {
  if (!base_) return {AssertCreate{}};
  return {AssertTableUuid{base_->uuid}, AssertCurrentSchemaId{base_->current_schema_id},
          AssertLastAssignedFieldId{base_->last_column_id}, AssertDefaultSpecId{base_->default_spec_id},
          AssertLastAssignedPartitionId{base_->last_partition_id}};
}

Status retry_commit(Clock& clock, const std::function<Status()>& attempt) {
  using namespace std::chrono_literals;
  // A conflict means that someone else made progress, so many are allowed. Faults are not a queue: they get
  // few tries, further apart.
  int conflicts_left = 100;
  int faults_left = 3;
  Duration after_conflict = 20ms;
  Duration after_fault = 250ms;
  while (true) {
    const Status status = attempt();
    const bool fault =
        failed_with(status, ErrorKind::kTransient) || failed_with(status, ErrorKind::kUnknownOutcome);
    if (fault ? faults_left-- == 0 : !failed_with(status, ErrorKind::kConflict) || conflicts_left-- == 0) {
      return status;
    }
    log::debug("trying the commit again: {}", status.error().message);
    if (fault) {
      clock.sleep_for(std::chrono::floor<Duration>(after_fault * (1 + random_fraction()) / 2));
      after_fault *= 3;
    } else {
      clock.sleep_for(std::chrono::floor<Duration>(after_conflict * random_fraction()));
      after_conflict = std::min<Duration>(after_conflict * 2, 1s);
    }
  }
}

}  // namespace tarn
