#include "migration/transfer.h"

#include "base/log.h"
#include "base/text.h"
#include "datafile/table_writer.h"
#include "query/scan_sql.h"
#include "run/signal.h"
#include "table/column_record.h"
#include "table/loaded_record.h"
#include "table/pending_snapshot.h"
#include "table/system_table.h"

namespace tarn {
namespace {

using namespace iceberg;

// The state's id, a space, and the metadata file that the rows are from.
constexpr auto kOriginKey = "tarn.migrated-from";

Result<std::string> select_all(const PendingSnapshot& pending, const std::string& replacement = "") {
  const std::string rows = TRY(pending.rows_of(TRY(pending.files())));
  return fmt::format("SELECT * EXCLUDE ({}, {}) {} FROM {}", query::kFileColumn, query::kRowColumn,
                     replacement, rows);
}

// The same for the same rows, in any order.
Result<std::vector<query::TextRow>> digest(PendingSnapshot& pending, const std::string& select) {
  return TRY(pending.sql())
      ->fetch(fmt::format("SELECT count(*), sum(hash(*COLUMNS(*)))::VARCHAR FROM ({})", select));
}

// Commits the source's rows in place of all that the edited table has, once they are seen to read back the
// same.
Status replace_rows(const Lake& from, const Table& source, const Lake& to, TableEdit edit, const Move& move) {
  PendingSnapshot origin(from.store, source.metadata);
  const std::string select = TRY(select_all(
      origin,
      source.name == signals_table() ? fmt::format("REPLACE ({} AS s3_path)", move.sql("s3_path")) : ""));
  const TableMetadata table = edit.metadata();
  PendingSnapshot pending(to.store, table);
  TRY(pending.drop_all());
  const auto writer = TRY(TableWriter::open(to.store, table, {}, 1));
  TRY(read_rows(*TRY(origin.sql()), select, table.schema(),
                [&](iceberg::Batch batch) { return writer->write(0, std::move(batch)); }));
  pending.add(TRY(writer->finish()));
  if (TRY(digest(origin, select)) != TRY(digest(pending, TRY(select_all(pending))))) {
    return fail("its copy does not have the same rows");
  }

  FileChanges changes = pending.changes();
  changes.starts_empty = true;
  if (source.metadata.properties.contains(kLoadedKey)) {
    TRY(TRY(LoadedRecord::of(from.runs, source)).commit_with(edit, to.store, changes, to.clock.now()));
  } else {
    TRY(edit.add_snapshot(to.store, changes, to.clock.now()));
  }
  return to.catalog.commit(kMainBranch, std::array{edit.change()}, "Migrate " + source.name.text());
}

void forget_ids(std::vector<Field>& fields) {
  for (Field& field : fields) {
    field.id = 0;
    forget_ids(field.type.fields);
  }
}

// An earlier try may have made the table. Its columns keep their ids, which its partitioning refers to.
std::vector<Field> fields_for(const TableMetadata& source, const std::optional<Table>& base) {
  std::vector<Field> fields = source.schema().fields;
  forget_ids(fields);
  for (Field& field : fields) {
    const Field* made = base ? find_field(base->metadata.schema().fields, field.name) : nullptr;
    if (!made || made->type.text() != field.type.text()) continue;
    field.id = made->id;
    field.type = made->type;
  }
  return fields;
}

std::string origin_of(const std::optional<Table>& table) {
  return table && table->metadata.properties.contains(kOriginKey) ? table->metadata.properties.at(kOriginKey)
                                                                  : "";
}

Status transfer(const Lake& from, const Table& source, const Lake& to, const Move& move) {
  const TableMetadata& metadata = source.metadata;
  const std::string origin = from.runs.id() + " " + source.metadata_location;
  const auto base = TRY(to.catalog.find_table(kMainBranch, source.name));
  if (origin_of(base) == origin) return {};

  std::vector<PartitionTerm> terms;
  for (const PartitionField& field : metadata.spec().fields) {
    if (field.transform.kind == Transform::Kind::kVoid) continue;
    terms.push_back({metadata.schema().name_of(field.source_id), field.transform});
  }
  TableEdit edit =
      TRY(TableEdit::begin(to.catalog, kMainBranch, source.name, base, fields_for(metadata, base), terms));
  TRY(edit.set_partitioning(terms));
  Properties properties = metadata.properties;
  // These are about the old catalog, the old folder and the old field ids.
  for (const char* key :
       {"gc.enabled", "write.data.path", "write.metadata.path", "schema.name-mapping.default"}) {
    properties.erase(key);
  }
  properties[kOriginKey] = origin;
  TRY(edit.set_properties(std::move(properties)));
  if (metadata.properties.contains(kColumnsKey)) {
    TRY(edit.set_properties(column_record(recorded_schema(metadata).fields, edit.metadata().schema())));
  }
  return replace_rows(from, source, to, std::move(edit), move);
}

}  // namespace

Status transfer_tables(const Lake& from, const Lake& to, const Move& move) {
  const std::string commit = TRY(from.catalog.pin(kMainBranch));
  const std::vector<TableName> names = TRY(from.catalog.list_tables(commit));
  for (const TableName& name : names) {
    // Its copy would be in another format.
    TRY(within(name.text(), TRY(from.catalog.load_table(commit, name)).metadata.check_writable()));
    const auto base = TRY(to.catalog.find_table(kMainBranch, name));
    if (!base || is_placeholder(base->metadata) || origin_of(base).starts_with(from.runs.id())) continue;
    return fail(ErrorKind::kUsage, "the new catalog has another table called {}; drop or rename it",
                name.text());
  }
  for (const TableName& name : names) {
    log::info("copying {}", name.text());
    const Table source = TRY(from.catalog.load_table(commit, name));
    TRY(within(name.text(), retry_commit(to.clock, [&] { return transfer(from, source, to, move); })));
  }
  return {};
}

Status move_signals(const Lake& lake, const Move& move) {
  return retry_commit(lake.clock, [&]() -> Status {
    const auto table = TRY(lake.catalog.find_table(kMainBranch, signals_table()));
    return table ? replace_rows(lake, *table, lake, TableEdit(*table), move) : Status();
  });
}

}  // namespace tarn
