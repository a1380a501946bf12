#include "run/signal.h"

#include <algorithm>
#include <ranges>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "catalog/loaded_ranges.h"
#include "datafile/parquet_file.h"
#include "datafile/parquet_strings.h"
#include "table/compaction.h"
#include "table/system_table.h"

namespace tarn {
namespace {

// Each signal is a file. Left until the nightly maintenance, they would make every later one larger and
// slower.
constexpr std::int64_t kSignalsPerCompaction = 256;

// Other teams' jobs read this table, so its schema never changes.
std::vector<iceberg::Field> signal_fields() {
  std::vector<iceberg::Field> fields;
  for (const char* name : {"run_id", "endpoint", "s3_path", "ds", "hr", "min"}) {
    fields.push_back({.name = name});
  }
  fields.push_back({.name = "published_at", .type = {iceberg::TypeKind::kTimestampTz}});
  return fields;
}

Json signal_row(const Lake& lake, const CrawlRecord& crawl) {
  const raw::SlotParts slot(crawl.slot);
  return {{"run_id", crawl.run_id},
          {"endpoint", crawl.pipeline},
          {"s3_path", lake.folder_of(crawl).uri()},
          {"ds", slot.ds},
          {"hr", slot.hr},
          {"min", slot.min},
          {"published_at", format_timestamp(lake.clock.now())}};
}

Result<TableEdit> edit_signals(const Lake& lake, const std::optional<Table>& table) {
  TableEdit edit = TRY(edit_system_table(lake.on(kMainBranch), signals_table(), table, signal_fields()));
  TRY(edit.set_properties(full_bounds_for("run_id")));
  // Tarn 0.1.0 listed every pipeline's crawls there.
  TRY(edit.remove_property(kLoadedKey));
  return edit;
}

Status add_run_ids(const Lake& lake, const iceberg::TableMetadata& table, const iceberg::DataFile& file,
                   std::set<std::string>& ids) {
  return iceberg::read_strings(lake.store, file.path, table.schema().find("run_id")->id, std::nullopt,
                               [&](std::string_view id) { ids.emplace(id); });
}

// The table itself says which crawls it has, so nothing grows with the number of pipelines. Only what was
// written after the sequence number `known` is looked at.
Result<bool> has_signal(const Lake& lake, const iceberg::TableMetadata& table, const std::string& run_id,
                        std::int64_t known) {
  const iceberg::Field* column = table.schema().find("run_id");
  if (!column) return false;
  bool is_found = false;
  for (const iceberg::LiveFile& file :
       TRY(iceberg::plan_scan(lake.store, table, iceberg::Predicate::equal(column->id, run_id), known))
           .data) {
    TRY(iceberg::read_strings(lake.store, file.path, column->id, run_id,
                              [&](std::string_view id) { is_found |= id == run_id; }));
  }
  return is_found;
}

template <typename T>
Result<T> naming_the_repair(Result<T> read) {
  if (!failed_with(read, ErrorKind::kDamaged)) return read;
  return fail(ErrorKind::kDamaged, "{}. To rebuild the table, run `tarn replay {}`", read.error().message,
              signals_table().text());
}

// The readable files of the newest snapshot whose manifests can be read.
Result<std::vector<iceberg::DataFile>> salvage(const Lake& lake, iceberg::TableMetadata table,
                                               std::set<std::string>& ids) {
  std::vector<iceberg::DataFile> files;
  for (const auto* snapshot = table.current_snapshot(); snapshot;
       snapshot = table.find_snapshot(snapshot->parent_id)) {
    table.refs[iceberg::kMainRef].snapshot_id = snapshot->id;
    const auto scan = iceberg::plan_scan(lake.store, table);
    if (failed_with(scan, ErrorKind::kDamaged)) continue;
    if (!scan) return std::unexpected(scan.error());
    for (const iceberg::LiveFile& file : scan->data) {
      const Status whole =
          iceberg::ParquetFile::open(lake.store, table, file).and_then([](const auto& opened) {
            return opened.check_pages();
          });
      if (failed_with(whole, ErrorKind::kDamaged)) continue;
      TRY(whole);
      TRY(add_run_ids(lake, table, file, ids));
      files.push_back(file);
    }
    break;
  }
  return files;
}

}  // namespace

Status publish_signals(const Lake& lake, std::vector<CrawlRecord> crawls) {
  if (crawls.empty()) return {};
  std::int64_t committed = 0;
  {
    const auto writing = TRY(lake.lock_table_files());
    std::pair<std::string, std::int64_t> searched;  // a table's UUID, and its last sequence number
    TRY(retry_commit(lake.clock, [&]() -> Status {
      const auto table = TRY(naming_the_repair(lake.catalog.find_table(kMainBranch, signals_table())));
      if (table) {
        const iceberg::TableMetadata& metadata = table->metadata;
        const std::int64_t known = searched.first == metadata.uuid ? searched.second : -1;
        std::set<std::string> found;
        for (const CrawlRecord& crawl : crawls) {
          if (TRY(naming_the_repair(has_signal(lake, metadata, crawl.run_id, known))))
            found.insert(crawl.run_id);
        }
        std::erase_if(crawls, [&](const CrawlRecord& crawl) { return found.contains(crawl.run_id); });
        if (crawls.empty()) return {};
        searched = {metadata.uuid, metadata.last_sequence_number};
      }
      TableEdit edit = TRY(edit_signals(lake, table));
      Json rows = Json::array();
      for (const CrawlRecord& crawl : crawls) rows.push_back(signal_row(lake, crawl));
      TRY(edit.add_snapshot(lake.store, {.added = TRY(write_rows(lake.store, edit.metadata(), dump(rows)))},
                            lake.clock.now()));
      const std::vector names(std::from_range, std::views::transform(crawls, &CrawlRecord::pipeline));
      TRY(lake.catalog.commit(
          kMainBranch, std::array{edit.change()},
          fmt::format("Signal {} {}", some_of(names, 3), format_timestamp(crawls.back().slot))));
      committed = edit.metadata().last_sequence_number;
      return {};
    }));
  }
  if (committed == 0 || committed % kSignalsPerCompaction != 0) return {};
  if (const auto compacted = compact(lake, signals_table(), false); !compacted) {
    log::warn("cannot compact {}: {}", signals_table().text(), compacted.error().message);
  }
  return {};
}

Result<std::set<std::string>> signalled_runs(const Lake& lake) {
  std::set<std::string> ids;
  const auto table = TRY(lake.catalog.find_table(kMainBranch, signals_table()));
  if (!table) return ids;
  for (const iceberg::LiveFile& file : TRY(iceberg::plan_scan(lake.store, table->metadata)).data) {
    TRY(add_run_ids(lake, table->metadata, file, ids));
  }
  return ids;
}

Result<std::int64_t> rebuild_signals(const Lake& lake) {
  const auto writing = TRY(lake.lock_table_files());
  std::int64_t added = 0;
  TRY(retry_commit(lake.clock, [&]() -> Status {
    auto table = lake.catalog.find_table(kMainBranch, signals_table());
    if (failed_with(table, ErrorKind::kDamaged)) {
      TRY(lake.catalog.move_tables(kMainBranch, std::array{TableMove{signals_table()}},
                                   "Drop the damaged " + signals_table().text()));
      table = std::nullopt;
    }
    const std::optional<Table> base = TRY(table);
    TableEdit edit = TRY(edit_signals(lake, base));
    std::set<std::string> kept;
    iceberg::FileChanges changes{.replaces_rows = true, .starts_empty = true};
    if (base) changes.added = TRY(salvage(lake, base->metadata, kept));
    added = 0;
    for (const std::string& pipeline : TRY(lake.pipelines().names_with_crawls())) {
      if (lake.project.pipeline(pipeline).transform(&Pipeline::is_leader).value_or(false)) continue;
      std::string rows;
      for (const CrawlRecord& crawl : TRY(lake.runs.all(pipeline)) | std::views::reverse) {
        if (!crawl.signalled || kept.contains(crawl.run_id)) continue;
        rows += (rows.empty() ? "[" : ",") + dump(signal_row(lake, crawl));
        ++added;
      }
      if (!rows.empty()) changes.added.append_range(TRY(write_rows(lake.store, edit.metadata(), rows + "]")));
    }
    TRY(edit.add_snapshot(lake.store, changes, lake.clock.now()));
    return lake.catalog.commit(kMainBranch, std::array{edit.change()}, "Rebuild " + signals_table().text());
  }));
  return added;
}

}  // namespace tarn
