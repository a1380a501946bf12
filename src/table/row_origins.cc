#include "table/row_origins.h"

#include <ranges>

#include "base/text.h"
#include "decode/decoder.h"
#include "query/scan_sql.h"
#include "table/system_columns.h"

namespace tarn {

using namespace iceberg;

std::pair<std::string, std::string> run_ids_in(const DataFile& file, const Schema& schema) {
  const int id = schema.find(kRunIdColumn)->id;
  if (!file.lower_bounds.contains(id) || !file.upper_bounds.contains(id) || !file.null_counts.contains(id) ||
      file.null_counts.at(id) > 0) {
    return {};
  }
  return {file.lower_bounds.at(id), file.upper_bounds.at(id)};
}

Result<Scan> RowOrigins::files_in(const PendingSnapshot& pending) const {
  if (empty()) return Scan();
  std::set<std::string> ids = whole_;
  ids.insert_range(std::views::keys(pages_));
  const int column = pending.table().schema().find(kRunIdColumn)->id;
  Scan scan = TRY(pending.files(Predicate::all_of(
      {{Predicate::Op::kAtLeast, column, *ids.begin()}, {Predicate::Op::kAtMost, column, *ids.rbegin()}})));
  std::erase_if(scan.data, [&](const LiveFile& file) {
    const auto [least, greatest] = run_ids_in(file, pending.table().schema());
    return !least.empty() && ids.lower_bound(least) == ids.upper_bound(greatest);
  });
  return scan;
}

bool RowOrigins::covers(const DataFile& file, const Schema& schema) const {
  const auto [least, greatest] = run_ids_in(file, schema);
  return least == greatest && whole_.contains(least);
}

std::string RowOrigins::condition() const {
  std::vector<std::string> runs{"NULL"};
  std::vector<std::string> pages{"NULL"};
  for (const std::string& run_id : whole_) runs.push_back(query::quote_text(run_id));
  for (const auto& [run_id, numbers] : pages_) {
    for (const std::int64_t page : numbers) {
      pages.push_back(query::quote_text(fmt::format("{}/{}", run_id, page)));
    }
  }
  return fmt::format("coalesce({0} IN ({1}) OR {0} || '/' || {2} IN ({3}), false)", kRunIdColumn,
                     join(runs, ", "), decode::kPageColumn, join(pages, ", "));
}

Status RowOrigins::remove_from(PendingSnapshot& pending) const {
  Scan mixed = TRY(files_in(pending));
  std::erase_if(mixed.data, [&](const LiveFile& file) {
    const bool is_covered = covers(file, pending.table().schema());
    if (is_covered) pending.drop(file);
    return is_covered;
  });
  if (mixed.data.empty()) return {};
  // Rows that are deleted already count too.
  std::set<std::string> holding;
  for (const query::TextRow& row :
       TRY(TRY(pending.sql())
               ->fetch(fmt::format("SELECT DISTINCT {} FROM {} WHERE {}", query::kFileColumn,
                                   TRY(pending.rows_of({mixed.data}, {kRunIdColumn, decode::kPageColumn})),
                                   condition())))) {
    holding.insert(*row[0]);
  }
  std::erase_if(mixed.data, [&](const LiveFile& file) { return !holding.contains(file.path); });
  return pending.rewrite(mixed, "NOT " + condition());
}

}  // namespace tarn
