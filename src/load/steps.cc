#include "load/steps.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "load/pending_load.h"
#include "load/staged_load.h"

namespace tarn {
namespace {

constexpr int kMaxStagings = 100;

class LoadSteps {
 public:
  LoadSteps(const Lake& lake, const Pipeline& pipeline, const LoadPlanner& planner,
            const CheckObserver& on_check)
      : lake_(lake),
        pipeline_(pipeline),
        planner_(planner),
        on_check_(on_check),
        target_{lake, *pipeline.table, pipeline.name, lake.project.shared_table(pipeline.table->name)} {}

  Result<Published> run() {
    for (int stagings = 0; !is_done_; ++stagings) {
      if (stagings == kMaxStagings) {
        return fail(ErrorKind::kConflict, "others keep changing the columns of {}; try again later",
                    target_.table.name.text());
      }
      TRY(retry_commit(lake_.clock, [this] { return plan_and_stage(); }));
      TRY(retry_commit(lake_.clock, [this] { return publish(); }));
    }
    return published_;
  }

 private:
  Status plan() {
    plan_ = TRY(planner_(uncovers_rows_));
    is_done_ = !plan_;
    return {};
  }

  Status plan_and_stage() {
    load_.reset();
    TRY(plan());
    if (is_done_) return {};
    load_ = TRY(StagedLoad::of(lake_, pipeline_, *plan_));
    edit_ = load_->staged().edit;
    return {};
  }

  // Succeeds without being done if the staged files do not fit the table any more.
  Status publish() {
    while (!is_done_) {
      if (!edit_) {
        TRY(plan());
        if (plan_) edit_ = load_->edit_for(*plan_);
        if (!edit_) break;
      }
      PendingLoad pending(target_, *plan_, *load_, *std::exchange(edit_, std::nullopt));
      if (!TRY(pending.apply())) {
        uncovers_rows_ = true;
        continue;
      }
      TRY(pending.check(on_check_));
      TRY(commit(pending));
      is_done_ = true;
    }
    return {};
  }

  Status commit(PendingLoad& pending) {
    Published result;
    for (const StagedCrawl& crawl : load_->staged().crawls) {
      result.rows.push_back(count_rows(crawl));
      result.rejects += std::ssize(crawl.findings.rejects);
    }
    for (const StagedChild& child : load_->children()) {
      for (const CrawlRejects& crawl : rejects_in(*child.staged)) result.rejects += std::ssize(crawl.rejects);
    }
    const Status status = pending.commit(std::ranges::fold_left(result.rows, std::int64_t{0}, std::plus()));
    if (!pending.has_sent_commit()) return status;
    published_ = std::move(result);
    // Any other failure may hide a commit that landed; so may a conflict, if something on the way sent it
    // twice.
    if (!failed_with(status, ErrorKind::kConflict) || !lake_.builtin) load_->keep(pending.keep());
    return status;
  }

  const Lake& lake_;
  const Pipeline& pipeline_;
  const LoadPlanner& planner_;
  const CheckObserver& on_check_;
  const LoadTarget target_;

  std::optional<LoadPlan> plan_;
  std::unique_ptr<StagedLoad> load_;
  std::optional<TableEdit> edit_;  // for `plan_`, until an attempt takes it
  bool uncovers_rows_ = false;
  bool is_done_ = false;
  Published published_;
};

}  // namespace

Result<Published> run_load_steps(const Lake& lake, const Pipeline& pipeline, const LoadPlanner& planner,
                                 const CheckObserver& on_check) {
  return LoadSteps(lake, pipeline, planner, on_check).run();
}

}  // namespace tarn
