#include "load/pending_load.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "stage/retyping.h"
#include "table/mode/mode.h"
#include "table/rejects.h"
#include "table/self_compaction.h"

namespace tarn {

std::int64_t count_rows(const StagedCrawl& crawl) {
  return std::ranges::fold_left(std::views::transform(crawl.files.rows, &iceberg::DataFile::record_count),
                                std::int64_t{0}, std::plus());
}

PendingLoad::PendingLoad(const LoadTarget& target, const LoadPlan& plan, const Staged& staged, TableEdit edit)
    : target_(target),
      context_(target.context),
      table_(target.table),
      plan_(plan),
      staged_(staged),
      edit_(std::move(edit)),
      metadata_(edit_.metadata()),
      outdated_(plan.outdated),
      rows_(context_.store, metadata_) {}

Result<bool> PendingLoad::apply() {
  const Mode& mode = *table_.mode;
  TRY(add_replaced_files());
  const bool drops_all = plan_.from_scratch || (mode.keeps_last_crawl && !staged_.crawls.empty());
  if (!staged_.retyped.empty() && !drops_all) TRY(rewrite_retyped(rows_, staged_.retyped));

  TRY(open_tombstones());
  std::vector<Incoming> incoming;
  for (const StagedCrawl& crawl : staged_.crawls) {
    incoming.push_back({crawl.crawl->record, crawl.files.rows});
    if (!crawl.files.deleted.empty())
      incoming.back().tombstones = TRY(tombstones_->write(crawl.files.deleted));
  }
  TRY(remove_stray_tombstones());

  const bool ranks_tombstones = tombstones_ && !mode.tombstone_columns(table_).empty();
  const ModeContext context{context_.runs, table_, rows_,
                            ranks_tombstones ? &tombstones_->pending() : nullptr};
  if (plan_.guard_uncovered && !plan_.from_scratch && !outdated_.empty() &&
      TRY(mode.may_uncover_rows(context, outdated_, incoming))) {
    return false;
  }

  TRY(drops_all ? rows_.drop_all() : outdated_.remove_from(rows_));
  if (tombstones_) TRY(outdated_.remove_from(tombstones_->pending()));
  for (const Incoming& one : incoming) TRY(mode.add(context, one));
  if (plan_.is_shared && tombstones_) {
    TRY(resolve_shared_merge({context_, table_, target_.shared, target_.pipeline, rows_,
                              tombstones_->pending(), !outdated_.empty()}));
  } else {
    TRY(mode.finish(context));
  }
  return true;
}

Status PendingLoad::add_replaced_files() {
  for (const StagedCrawl& staged : staged_.crawls) {
    for (const raw::Page& page : staged.crawl->manifest.pages) {
      if (page.absorbs) outdated_.add(page.absorbs->run_id, page.absorbs->page);
      if (!page.replaces) continue;
      // After a rollback, or on another branch, the table may hold an older version than the last.
      for (const CrawledFile& earlier : TRY(context_.runs.earlier_versions(staged.crawl->record, page.url))) {
        outdated_.add(earlier.run_id, earlier.page);
      }
    }
  }
  return {};
}

Status PendingLoad::open_tombstones() {
  // A table that needs none may still have those of an earlier mode, which go with their crawls.
  if (table_.mode->tombstone_columns(table_).empty() && outdated_.empty() && !plan_.from_scratch) return {};
  const bool will_add = std::ranges::any_of(
      staged_.crawls, [](const StagedCrawl& crawl) { return !crawl.files.deleted.empty(); });
  tombstones_ = TRY(Tombstones::open(context_, table_, rows_,
                                     {will_add, plan_.from_scratch || !plan_.base, plan_.is_shared}));
  return {};
}

// Where tables are committed one by one, tombstones go first, so an earlier try may have left some.
Status PendingLoad::remove_stray_tombstones() {
  if (!tombstones_ || TRY(context_.catalog.commits_tables_together())) return {};
  RowOrigins stray;
  for (const CrawlRecord& crawl : plan_.to_record) {
    if (!plan_.record.contains(crawl)) stray.add(crawl.run_id);
  }
  return stray.remove_from(tombstones_->pending());
}

Status PendingLoad::check(const CheckObserver& on_check) {
  // Only a load's own crawl is held to min_rows: a replay would fail for good on one quiet slot of long ago.
  CheckedLoad load{.on_check = on_check};
  if (staged_.crawls.size() == 1 || (plan_.guard_uncovered && !staged_.crawls.empty())) {
    load.rows = {count_rows(staged_.crawls.back())};
  }
  const std::string checked = TRY(run_column_checks(table_, rows_, load));
  if (!table_.mode->only_appends) compact_small_files(rows_);
  if (tombstones_) compact_small_files(tombstones_->pending());

  // The `sql` checks read the snapshot itself.
  const CrawlRecord last = plan_.to_record.empty() ? CrawlRecord() : plan_.to_record.back();
  iceberg::FileChanges changes = rows_.changes();
  changes.starts_empty = plan_.from_scratch || !staged_.retyped.empty();
  changes.replaces_rows = !table_.mode->only_appends || !outdated_.empty();
  changes.summary = {{"tarn.pipeline", target_.pipeline}, {"tarn.run-id", last.run_id}};
  if (!checked.empty()) changes.summary[kCheckedKey] = checked;
  LoadedRecord record = plan_.record;
  for (const CrawlRecord& crawl : plan_.to_record) record.add(crawl);
  TRY(record.commit_with(edit_, context_.store, changes, context_.clock.now()));
  if (changes.starts_empty) TRY(edit_.forget_sourceless_specs());
  return run_sql_checks(context_, table_, {Table{table_.name, "", edit_.metadata()}}, {last.span()},
                        on_check);
}

Status PendingLoad::commit(std::int64_t rows) {
  // Where tables are committed one by one, rejects go first, in place of any that an earlier try left.
  RowOrigins outdated = outdated_;
  if (!TRY(context_.catalog.commits_tables_together())) {
    for (const CrawlRecord& crawl : plan_.to_apply) outdated.add(crawl.run_id);
  }
  std::vector<CrawlRejects> rejects;
  rejects.reserve(staged_.crawls.size());
  for (const StagedCrawl& crawl : staged_.crawls)
    rejects.push_back({crawl.crawl->record, crawl.findings.rejects});

  std::vector<TableChange> tables;
  if (auto change = TRY(change_rejects(context_, table_, outdated, rejects)))
    tables.push_back(std::move(*change));
  if (auto change = tombstones_ ? TRY(tombstones_->change()) : std::nullopt)
    tables.push_back(std::move(*change));
  tables.push_back(edit_.change());
  has_sent_commit_ = true;
  return context_.catalog.commit(context_.branch, tables,
                                 fmt::format("{}: {}", plan_.title, count_of(rows, "row")));
}

std::vector<iceberg::DataFile> PendingLoad::keep() {
  rows_.keep();
  if (tombstones_) tombstones_->pending().keep();
  return rows_.changes().added;
}

}  // namespace tarn
