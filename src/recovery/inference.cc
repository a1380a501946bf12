#include "recovery/inference.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/text.h"
#include "query/scan_sql.h"
#include "run/signal.h"
#include "table/loaded_record.h"
#include "table/pending_snapshot.h"
#include "table/system_columns.h"
#include "table/system_table.h"

namespace tarn {
namespace {

using CrawlList = std::vector<CrawlRecord>;

LoadedRanges loaded_ranges_of(const Table& table) {
  const auto found = table.metadata.properties.find(kLoadedKey);
  if (found == table.metadata.properties.end()) return {};
  return parse_loaded_ranges(found->second).value_or(LoadedRanges());
}

// Only the log tells which of its crawls count.
Status refuse_reset(const Lake& lake, const Table& table) {
  const LoadedRanges loaded = loaded_ranges_of(table);
  if (std::ranges::none_of(std::views::keys(loaded), [](const std::string& id) { return id.contains('+'); }))
    return {};
  return fail("the pipeline of {} has been reset, and the log in {}/recovery is gone; use `tarn restore`",
              table.name.text(), lake.project.warehouse);
}

std::pair<std::int64_t, std::int64_t> rank_of(const Table& table) {
  std::int64_t crawls = 0;
  for (const LoadedRanges loaded = loaded_ranges_of(table);
       const Ranges& numbers : std::views::values(loaded)) {
    crawls += numbers.size();
  }
  return {crawls, table.metadata.last_updated_ms};
}

// A folder only hints at its table's name, so the pipeline files are asked first.
Result<std::map<std::string, Key>> keys_by_folder(const Lake& lake) {
  std::map<std::string, Key> keys;
  for (const std::string& name : TRY(lake.project.pipeline_names())) {
    const auto pipeline = lake.project.pipeline(name);
    if (!pipeline || !pipeline->table) continue;
    for (const TableName& table : pipeline->table->names_with_companions())
      keys[lake.builtin->folder_of(table.key())] = table.key();
  }
  return keys;
}

Result<std::set<std::string>> runs_with_rows(const Lake& lake, const TableName& name) {
  std::set<std::string> ids;
  std::vector<TableName> family = companions_of(lake.catalog, kMainBranch, name);
  family.push_back(name);
  for (const TableName& member : family) {
    const auto table = TRY(lake.catalog.find_table(kMainBranch, member));
    if (!table || !table->metadata.schema().find(kRunIdColumn)) continue;
    PendingSnapshot pending(lake.store, table->metadata);
    const std::string rows = TRY(pending.rows_of(TRY(pending.files())));
    for (const query::TextRow& row :
         TRY(TRY(pending.sql())->fetch(fmt::format("SELECT DISTINCT {} FROM {}", kRunIdColumn, rows)))) {
      ids.insert(row[0].value_or(""));
    }
  }
  return ids;
}

// Marks the crawls that the table has taken in, or should have. Crawls that overlap in time may have been
// numbered in another order than now, so the record is believed only if it names all that had ended by then.
Status match_record(const Lake& lake, const Table& table, std::map<std::string, CrawlList>& crawls,
                    std::vector<std::string>& doubts) {
  TRY(refuse_reset(lake, table));
  LoadedRecord record = TRY(LoadedRecord::of(lake.runs, table));
  bool is_changed = false;
  for (const std::string& id : record.ids()) {
    CrawlList ended;
    for (CrawlRecord& crawl : crawls[id]) {
      if (!crawl.signalled || to_millis(crawl.started_at) > table.metadata.last_updated_ms) continue;
      crawl.published = true;
      ended.push_back(crawl);
    }
    if (record.numbers(id) == numbers_of(ended) && numbers_of(ended).ranges().size() == 1) continue;
    record.remove_all(id);
    const std::set<std::string> present = TRY(runs_with_rows(lake, table.name));
    for (const CrawlRecord& crawl : crawls[id]) {
      if (present.contains(crawl.run_id)) record.add(crawl);
    }
    is_changed = true;
    doubts.push_back(
        fmt::format("which crawls of {} left no row in {}; `tarn status` names those to load again", id,
                    table.name.text()));
  }
  if (!is_changed) return {};
  TableEdit edit(table);
  TRY(record.commit_with(edit, lake.store, {}, lake.clock.now()));
  return lake.catalog.commit(kMainBranch, std::array{edit.change()}, "Recover " + table.name.text());
}

}  // namespace

Result<std::vector<std::string>> infer_ids(const Lake& lake) {
  std::set<std::string> ids;
  if (lake.builtin) {
    const std::string root = lake.builtin->folder_of({});
    for (const ObjectInfo& file : TRY(lake.store.list(root))) {
      if (!file.uri.ends_with(".metadata.json")) continue;
      const std::size_t start = file.uri.find('.', root.size()) + 1;
      if (start < file.uri.rfind('/')) ids.insert(file.uri.substr(start, file.uri.find('-', start) - start));
    }
  } else if (const auto signals = TRY(lake.catalog.find_table(kMainBranch, signals_table()))) {
    for (const LoadedRanges loaded = loaded_ranges_of(*signals); const auto& key : std::views::keys(loaded)) {
      ids.insert(key.substr(key.rfind('@') + 1));
    }
  }
  return std::vector(std::from_range, ids);
}

Result<Contents> infer_main(const Lake& lake) {
  // A file's name begins with the count of the versions before it, so the latest ones sort last.
  constexpr std::ptrdiff_t kVersionsRead = 64;
  if (!lake.builtin) return Contents();
  std::map<std::string, std::set<std::pair<std::size_t, std::string>>> versions;
  for (const ObjectInfo& file : TRY(lake.builtin->list_table_files())) {
    if (!file.uri.ends_with(".metadata.json")) continue;
    versions[file.uri.substr(0, file.uri.rfind("/metadata/"))].emplace(base_name(file.uri).find('-'),
                                                                       file.uri);
  }

  const std::string root = lake.builtin->folder_of({});
  const std::map<std::string, Key> named = TRY(keys_by_folder(lake));
  std::map<Key, Table> tables;
  for (const auto& [location, files] : versions) {
    const std::string folder = location.substr(0, location.rfind('.'));
    const Key key = named.contains(folder)
                        ? named.at(folder)
                        : std::ranges::to<Key>(split(std::string_view(folder).substr(root.size() + 1), '/'));
    for (const auto& file : files | std::views::reverse | std::views::take(kVersionsRead)) {
      const auto table = lake.builtin->read_table(key, {.metadata_location = file.second});
      if (failed_with(table, ErrorKind::kDamaged)) continue;  // or a view
      if (!table) return std::unexpected(table.error());
      if (table->metadata.location != location) {
        return fail(ErrorKind::kUsage,
                    "{} was written at {}. Recover the lake where it was written, and then move it", location,
                    table->metadata.location);
      }
      TRY(refuse_reset(lake, *table));
      if (!tables.contains(key) || rank_of(*table) > rank_of(tables.at(key)))
        tables.insert_or_assign(key, *table);
    }
  }
  Contents main;
  for (const auto& [key, table] : tables) {
    main[key] = content_for(table, std::nullopt);
    for (Namespace space = parent_of(key); !space.empty(); space.pop_back()) {
      main.try_emplace(space, Content::of_namespace());
    }
  }
  return main;
}

Status infer_crawls(const Lake& lake, const std::vector<RawCrawl>& raw, std::vector<std::string>& doubts) {
  doubts.emplace_back("pauses, and which slots were skipped");
  if (lake.builtin) {
    doubts.emplace_back(
        "views, and which version of a table was on main, since Tarn 0.1.0 kept those in the database alone. "
        "Each table is at its fullest version, under its first name, even if that was on a branch, rolled "
        "back, "
        "dropped or never published; check `tarn tables`");
  }
  const std::set<std::string> signalled = TRY(signalled_runs(lake));
  std::map<std::string, CrawlList> crawls;
  Adopted adopted = TRY(adopt_crawls(lake, raw, {.jobs = signalled}));
  for (const std::string& folder : adopted.strays) {
    doubts.push_back(
        fmt::format("whether the crawl in {} counts: it does not go on from the cursor before it, and may "
                    "repeat rows. `tarn reset` starts its pipeline over",
                    folder));
  }
  for (CrawlRecord& crawl : adopted.complete) {
    const auto pipeline = lake.project.pipeline(crawl.pipeline);
    crawl.signalled = signalled.contains(crawl.run_id);
    crawl.published = crawl.signalled && pipeline && !pipeline->table;
    crawls[crawl.pipeline].push_back(std::move(crawl));
  }
  for (const TableName& name : TRY(lake.catalog.list_tables(kMainBranch))) {
    if (name == signals_table()) continue;
    const auto table = lake.catalog.load_table(kMainBranch, name);
    if (failed_with(table, ErrorKind::kTransient)) TRY(table);
    // Tarn has not written an outside table that it cannot read.
    if (table) TRY(within(name.text(), match_record(lake, *table, crawls, doubts)));
  }
  for (const auto& [name, of_pipeline] : crawls) {
    const auto pipeline = lake.project.pipeline(name);
    const bool forgets =
        pipeline && pipeline->tracks_files() && pipeline->table && pipeline->table->mode->keeps_last_crawl;
    for (const CrawlRecord& crawl : of_pipeline) {
      TRY(lake.runs.save(crawl));
      if (forgets && crawl.published) TRY(lake.runs.forget_files_before(crawl));
    }
  }
  return {};
}

}  // namespace tarn
