#include "table/compaction.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "base/parallel.h"
#include "base/text.h"
#include "catalog/table_edit.h"
#include "iceberg/key_property.h"
#include "table/checks.h"
#include "table/compaction_choice.h"
#include "table/file_rewrite.h"

namespace tarn {
namespace {

using namespace iceberg;

// Delete files are merged between reading the table and committing. If loads keep coming between, that is
// left out: they merge their own.
constexpr int kTriesWithDeleteMerge = 3;

std::set<std::string> equality_paths(const Scan& scan) {
  std::set<std::string> paths;
  for (const LiveFile& file : scan.deletes) {
    if (file.content == FileContent::kEqualityDeletes) paths.insert(file.path);
  }
  return paths;
}

Scan without(Scan scan, const std::vector<LiveFile>& files) {
  const std::set<std::string_view> paths(std::from_range, std::views::transform(files, &LiveFile::path));
  std::erase_if(scan.data, [&](const LiveFile& file) { return paths.contains(file.path); });
  return scan;
}

// The rows are the same, so what the last snapshot said of them still holds.
Properties inherited_summary(const Snapshot& parent) {
  Properties summary = parent.summary;
  std::erase_if(summary,
                [](const auto& entry) { return entry.first != kLoadedKey && entry.first != kCheckedKey; });
  return summary;
}

// One pass over a table, from choosing files to the commit.
class Compactor {
 public:
  // Another engine's manifest can name any file, whose rows a rewrite would bring into the warehouse.
  Compactor(const TableContext& context, Table base)
      : context_(context), store_(context.table_store()), base_(std::move(base)) {}

  Result<Compaction> choose() {
    all_ = TRY(plan_scan(context_.store, base_.metadata));
    deleted_ = TRY(read_deleted_positions(*store_, all_));
    chosen_ = TRY(choose_data_files(*store_, base_.metadata, all_, deleted_));
    plan_ = {.files_before = std::ssize(chosen_) + std::ssize(equality_paths(all_)) +
                             std::ssize(choose_delete_files(without(all_, chosen_), deleted_).to_drop),
             .manifests_merged =
                 count_mergeable(TRY(read_manifest_list(context_.store, base_.metadata.current_snapshot())))};
    // A load leaves two manifests, and merging those alone would double the commits for nothing.
    if (plan_.files_before == 0 && plan_.manifests_merged <= 2) plan_ = {};
    return plan_;
  }

  // Loads delete from a table with a key all the time, so there it must be known where each row has gone.
  Status rewrite() {
    if (chosen_.empty()) return {};
    if (!base_.metadata.properties.contains(kKeyProperty)) {
      return rewrites_.emplace_back(*store_, base_.metadata, Scan{chosen_, all_.deletes}).write();
    }
    for (std::vector<LiveFile>& group : TRY(group_for_rewriting(base_.metadata, chosen_))) {
      rewrites_.emplace_back(*store_, base_.metadata, Scan{std::move(group), all_.deletes});
    }
    PendingSnapshot reader(*store_, base_.metadata);
    const query::Connection& database = *TRY(reader.sql());
    return parallel_for(rewrites_.size(), [&](std::size_t i) { return rewrites_[i].write_traced(database); });
  }

  // Commits the rewrites that still fit the table, and adds that to `done`. False if any does not.
  Result<bool> commit(Compaction& done) {
    const auto newest = TRY(context_.catalog.find_table(kMainBranch, base_.name));
    auto edit = TableEdit(base_).rebased(newest);
    if (!edit || !newest->metadata.current_snapshot()) return false;
    const Scan now = TRY(plan_scan(context_.store, newest->metadata));
    if (equality_paths(now) != equality_paths(all_)) return false;

    PendingSnapshot next(*store_, newest->metadata);
    const std::vector<FileRewrite*> fitting = TRY(replace_data_files(now, next));
    const bool is_whole = fitting.size() == rewrites_.size();
    if (fitting.empty() && !is_whole) return false;
    for (const LiveFile& file : now.deletes) {
      if (is_whole && file.content == FileContent::kEqualityDeletes) next.drop(file);
    }
    if (tries_++ < kTriesWithDeleteMerge) TRY(merge_delete_files(without(now, next.changes().removed), next));

    FileChanges changes = next.changes();
    changes.same_rows = changes.merge_all_manifests = true;
    changes.summary = inherited_summary(*newest->metadata.current_snapshot());
    TRY(edit->add_snapshot(context_.store, changes, context_.clock.now()));
    next.keep();
    for (FileRewrite* rewrite : fitting) rewrite->keep();
    TRY(context_.catalog.commit(
        kMainBranch, std::array{edit->change()},
        fmt::format("Compact {}: {} into {}", base_.name.text(),
                    count_of(std::ssize(changes.removed), "file"), changes.added.size())));
    done.files_before += std::ssize(changes.removed);
    done.files_after += std::ssize(changes.added);
    done.manifests_merged += plan_.manifests_merged;
    return is_whole;
  }

 private:
  Result<std::vector<FileRewrite*>> replace_data_files(const Scan& now, PendingSnapshot& next) {
    std::map<std::string_view, const LiveFile*> live;
    for (const LiveFile& file : now.data) live[file.path] = &file;
    const auto is_live = [&](const LiveFile& file) { return live.contains(file.path); };
    const RowPositions deleted = TRY(read_deleted_positions(*store_, {chosen_, now.deletes}));

    std::vector<FileRewrite*> fitting;
    for (FileRewrite& rewrite : rewrites_) {
      auto lost =
          std::ranges::all_of(rewrite.inputs(), is_live) ? rewrite.catch_up(deleted_, deleted) : std::nullopt;
      if (!lost) continue;
      fitting.push_back(&rewrite);
      for (const LiveFile& file : rewrite.inputs()) next.drop(*live.at(file.path));
      next.add(rewrite.outputs());
      for (const DataFile& file : rewrite.outputs()) {
        if (lost->contains(file.path)) TRY(next.add_deletes({{file, std::move(lost->at(file.path))}}));
      }
    }
    return fitting;
  }

  Status merge_delete_files(const Scan& remaining, PendingSnapshot& next) const {
    RowPositions deleted = TRY(read_deleted_positions(*store_, remaining));
    const DeleteMerge merge = choose_delete_files(remaining, deleted);
    std::vector<PendingSnapshot::Deletes> merged;
    merged.reserve(merge.to_write_for.size());
    for (const LiveFile& file : merge.to_write_for)
      merged.push_back({file, std::move(deleted.at(file.path))});
    for (const LiveFile& file : merge.to_drop) next.drop(file);
    return next.add_deletes(std::move(merged));
  }

  const TableContext& context_;
  const std::unique_ptr<ObjectStore> store_;
  const Table base_;
  Scan all_;
  RowPositions deleted_;  // from those files, as they were rewritten
  std::vector<LiveFile> chosen_;
  Compaction plan_;
  std::deque<FileRewrite> rewrites_;
  int tries_ = 0;
};

Status compact_once(const TableContext& context, const TableName& name, bool dry_run, Compaction& done) {
  Compactor compactor(context, TRY(context.catalog.load_table(kMainBranch, name)));
  const Compaction plan = TRY(compactor.choose());
  if (dry_run) done = plan;
  if (dry_run || plan.files_before + plan.manifests_merged == 0) return {};
  TRY(compactor.rewrite());

  // Appends that land meanwhile cost only new manifests.
  bool is_whole = false;
  TRY(retry_commit(context.clock, [&]() -> Status {
    is_whole = TRY(compactor.commit(done));
    return {};
  }));
  if (is_whole) return {};
  return fail(ErrorKind::kConflict, "loads keep replacing the files of {}; try again later", name.text());
}

}  // namespace

Result<Compaction> compact(const TableContext& context, const TableName& name, bool dry_run) {
  const auto writing = TRY(context.lock_table_files());
  Compaction result;
  TRY(retry_commit(context.clock, [&] { return compact_once(context, name, dry_run, result); }));
  return result;
}

}  // namespace tarn
