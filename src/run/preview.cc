#include "run/preview.h"

#include <array>
#include <cstring>
#include <map>
#include <ranges>

#include "base/text.h"
#include "load/pending_load.h"
#include "query/exact_result.h"
#include "query/scan_sql.h"
#include "query/working_folder.h"
#include "run/slots.h"
#include "run/trial.h"
#include "stage/child_staging.h"
#include "table/children.h"
#include "table/system_columns.h"

namespace tarn {
namespace {

class Preview {
 public:
  Preview(const Lake& lake, const Trial& trial, const PreviewRequest& request)
      : lake_(lake), trial_(trial), scratch_(trial.scratch()), request_(request) {}

  Status run(const Pipeline& pipeline, const std::function<Status(PreviewedTable&)>& show) const {
    const TableSettings table =
        pipeline.table.value_or(TableSettings{TRY(TableName::parse("default.preview"))});
    const CrawlRecord record = TRY(crawl(pipeline, 0));
    const auto in_project = TRY(query::work_in(lake_.project.folder));
    const std::array crawls{TRY(trial_.open_crawl(scratch_, pipeline, record))};

    std::map<TableName, Table> bases;
    for (const TableName& name : pipeline.table ? table.names() : std::vector<TableName>()) {
      if (auto stored = TRY(lake_.catalog.find_table(lake_.branch, name)))
        bases.emplace(name, trial_.relocated(*std::move(stored)));
    }
    const std::optional<Table> base =
        bases.contains(table.name) ? std::optional(bases.at(table.name)) : std::nullopt;
    const StageRequest staging{table, crawls, base};
    const Staged staged = TRY(stage(scratch_, staging));
    StagedChildren children;
    TRY(stage_children(scratch_, staging, staged, bases, children));

    TRY(show_table(table.name, staged, nullptr, show));
    for (const StagedChild& child : children) TRY(show_table(child.table.name, *child.staged, &staged, show));
    return {};
  }

 private:
  // Into the scratch lake.
  Result<CrawlRecord> crawl(const Pipeline& pipeline, int depth) const {
    constexpr int kMaxDepth = 16;
    if (depth > kMaxDepth)
      return fail(ErrorKind::kUsage, "the for_each of {} leads round in a circle", pipeline.name);
    TRY(pipeline.source->check());
    const Timestamp now = std::chrono::floor<std::chrono::milliseconds>(lake_.clock.now());
    const Timestamp usual =
        pipeline.schedule ? pipeline.schedule->latest_finished(now - pipeline.delay).start : now;
    if (request_.slot) TRY(check_is_slot(pipeline, *request_.slot));
    CrawlRecord record = blank_crawl(scratch_, pipeline, pipeline.slot_at(request_.slot.value_or(usual)));

    Extraction extraction = trial_.extraction_for(record);
    extraction.page_limit = request_.pages;
    // A parent is read from its beginning, so that there are items to show.
    if (const auto last =
            TRY(lake_.runs.last_before(pipeline.name, request_.slot.value_or(Timestamp::max())));
        last && depth == 0)
      extraction.previous = lake_.folder_of(*last);
    if (!pipeline.parent().empty()) {
      const Pipeline parent = TRY(lake_.project.pipeline(pipeline.parent()));
      extraction.parents = {scratch_.folder_of(TRY(within(parent.name, crawl(parent, depth + 1))))};
      extraction.parent_source = parent.source;
    }
    TRY(pipeline.source->crawl(extraction));
    return record;
  }

  Status show_table(const TableName& name, const Staged& staged, const Staged* parent,
                    const std::function<Status(PreviewedTable&)>& show) const {
    const StagedCrawl& crawl = staged.crawls[0];
    const iceberg::TableMetadata& table = staged.edit.metadata();
    PreviewedTable shown{name, table.schema().fields,
                         std::ssize((parent ? *parent : staged).crawls[0].crawl->manifest.pages),
                         count_rows(crawl)};
    std::erase_if(shown.columns, is_system_column);
    for (const iceberg::DataFile& file : crawl.files.deleted) shown.deletes += file.record_count;
    for (const decode::Reject& reject : crawl.findings.rejects)
      shown.rejects.push_back(fmt::format("{}: {}", reject.place, reject.reason));

    std::vector<std::string> values;
    for (const iceberg::Field& field : shown.columns) {
      // A child's rows get their parent's key only when they are applied.
      const bool is_link = parent && field.doc.starts_with(kParentKeyPrefix);
      const std::string value = is_link
                                    ? "parent." + query::quote_name(field.name.substr(std::strlen("parent_")))
                                    : "own." + query::quote_name(field.name);
      values.push_back(fmt::format("{} AS {}", value, query::quote_name(field.name)));
    }
    if (values.empty()) values = {"NULL"};
    std::string rows = TRY(rows_of(staged)) + " own";
    if (parent)
      rows += fmt::format(" JOIN {0} parent USING ({1}, {2}) ORDER BY {1}, {2}, own._index",
                          TRY(rows_of(*parent)), decode::kPageColumn, decode::kPositionColumn);
    const auto connection = TRY(query::Connection::open(query::Connection::Memory::kLittle));
    shown.rows = TRY(query::query_exactly(
        *connection, fmt::format("SELECT {} FROM {} LIMIT {}", join(values, ", "), rows, request_.rows)));
    return show(shown);
  }

  Result<std::string> rows_of(const Staged& staged) const {
    return "(" +
           TRY(query::scan_sql(scratch_.store, staged.edit.metadata(),
                               scan_of(staged.crawls[0].files.rows))) +
           ")";
  }

  const Lake& lake_;
  const Trial& trial_;
  const Lake scratch_;
  const PreviewRequest& request_;
};

}  // namespace

Status preview(const Lake& lake, const Pipeline& pipeline, const PreviewRequest& request,
               const std::function<Status(PreviewedTable&)>& show) {
  const auto trial = TRY(Trial::open(lake));
  return within(pipeline.name, Preview(lake, *trial, request).run(pipeline, show));
}

}  // namespace tarn
