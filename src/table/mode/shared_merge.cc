#include "table/mode/shared_merge.h"

#include <map>
#include <set>

#include "base/text.h"
#include "decode/decoder.h"
#include "query/scan_sql.h"
#include "query/working_folder.h"
#include "table/system_columns.h"
#include "table/tombstones.h"
#include "table/where_conditions.h"

namespace tarn {
namespace {

using iceberg::Scan;
using query::quote_name;
using query::quote_text;

// In its SQL, a version's `kind` and `outcome` are 'row', 'outranked' or 'tombstone'; an outcome may also be
// 'gone'.
class SharedMerger {
 public:
  SharedMerger(const SharedMerge& merge, query::Connection& sql) : merge_(merge), sql_(sql) {
    for (const std::string& column : merge.table.key) key_.push_back(quote_name(column));
  }

  Status run() {
    TRY(find_files());
    TRY(find_contested_keys());
    const std::set<std::string> deleters = TRY(find_owners());
    const auto in_project = TRY(query::work_in(merge_.writers.project_folder));
    std::map<std::string, std::string> parts;
    for (const std::string& name : deleters) {
      if (const auto part = TRY(within("table.where of " + name, part_of(name)))) parts[name] = *part;
    }
    TRY(within("ranking the rows that several pipelines load", decide_outcomes(parts)));
    return move_versions();
  }

 private:
  Status find_files() {
    const auto near = [&](const PendingSnapshot& on) {
      if (merge_.has_withdrawn) return iceberg::Predicate();
      std::vector<iceberg::Predicate> any;
      for (const PendingSnapshot* pending : {&merge_.rows, &merge_.tombstones}) {
        if (const Scan added = pending->added_files(); !added.data.empty()) {
          any.push_back(
              within_bounds_of(added, pending->table().schema(), merge_.table.key, &on.table().schema()));
        }
      }
      return iceberg::Predicate::any_of(any);
    };
    rows_ = TRY(merge_.rows.files(near(merge_.rows)));
    tombstones_ = TRY(merge_.tombstones.files(near(merge_.tombstones)));
    return {};
  }

  // A subquery. Both tables have the columns that `columns` may use.
  Result<std::string> versions(const Scan& rows, const Scan& tombstones, const std::string& columns,
                               const std::string& condition = "true") const {
    return fmt::format(
        "(SELECT 'row' AS kind, {0} FROM {2} WHERE {1} UNION ALL "
        "SELECT if({4}, 'outranked', 'tombstone'), {0} FROM {3} WHERE {1})",
        columns, condition, TRY(merge_.rows.rows_of(rows)), TRY(merge_.tombstones.rows_of(tombstones)),
        kOutrankedColumn);
  }

  // Keys go by their hashes, which are small; where two collide, the ranking tells them apart.
  std::string key_hash() const { return fmt::format("hash({})", join(key_, ", ")); }
  std::string is_contested() const { return key_hash() + " IN (FROM contested)"; }

  Status find_contested_keys() {
    const std::string hash = key_hash() + " AS key";
    const std::string incoming =
        TRY(versions(merge_.rows.added_files(), merge_.tombstones.added_files(), hash));
    return sql_.execute(
        fmt::format("CREATE OR REPLACE TABLE contested AS SELECT key FROM {} {} GROUP BY key "
                    "HAVING count(*) > 1 OR bool_or(kind = 'outranked')",
                    TRY(versions(rows_, tombstones_, hash)),
                    merge_.has_withdrawn ? "" : fmt::format("WHERE key IN (SELECT key FROM {})", incoming)));
  }

  // Fills the table `owners`, and returns the pipelines that have a tombstone for a contested key. Rows that
  // another engine wrote have no owner, and count as those of one pipeline.
  Result<std::set<std::string>> find_owners() {
    std::vector<std::string> owners{"('', '')"};
    std::set<std::string> deleters;
    for (const query::TextRow& row : TRY(sql_.fetch(fmt::format(
             "SELECT {0}, max(kind) FILTER (kind = 'tombstone') FROM {1} WHERE {0} IS NOT NULL GROUP BY 1",
             kRunIdColumn, TRY(versions(rows_, tombstones_, kRunIdColumn, is_contested())))))) {
      const auto crawl = TRY(merge_.context.runs.find(*row[0]));
      if (!crawl) continue;
      owners.push_back(fmt::format("({}, {})", quote_text(*row[0]), quote_text(crawl->pipeline)));
      if (row[1] == "tombstone") deleters.insert(crawl->pipeline);
    }
    TRY(sql_.execute(fmt::format("CREATE OR REPLACE TABLE owners AS FROM (VALUES {}) AS t(run_id, owner)",
                                 join(owners, ", "))));
    return deleters;
  }

  // SQL for a pipeline's part of the table. Where no file tells it any more, the others keep their rows.
  Result<std::optional<std::string>> part_of(const std::string& name) const {
    const auto table = name == merge_.pipeline ? merge_.table : TRY(merge_.writers.settings_of(name));
    if (table && table->where) return TRY(lasting_conditions(sql_, *table->where));
    if (table && table->delete_when) return "true";
    return std::nullopt;
  }

  Status decide_outcomes(const std::map<std::string, std::string>& parts) {
    // The table's own columns go under new names, which cannot collide with those that are added here.
    std::vector<std::string> columns{query::kFileColumn, query::kRowColumn};
    const auto add = [&](const std::string& value) {
      std::string name = fmt::format("_c{}", columns.size());
      columns.push_back(fmt::format("{} AS {}", value, name));
      return name;
    };
    std::vector<std::string> key;
    key.reserve(key_.size());
    for (const std::string& column : key_) key.push_back(add(column));
    std::string ranking;
    for (const SortKey& term : merge_.table.order_by) {
      ranking += add(quote_name(term.column)) + (term.least_wins ? " NULLS LAST, " : " DESC NULLS LAST, ");
    }
    const std::string run_id = add(kRunIdColumn);
    ranking += run_id + " DESC NULLS LAST, ";
    for (const char* column : {decode::kPageColumn, decode::kPositionColumn}) {
      ranking += add(column) + " DESC NULLS LAST, ";
    }
    std::string is_removed = "false";
    for (const auto& [name, part] : parts) {
      is_removed += fmt::format(
          " OR {} AND place > min(place) FILTER (is_own_winner AND kind = 'tombstone' AND owner = {}) OVER k",
          add(part), quote_text(name));
    }
    return sql_.execute(fmt::format(
        R"(CREATE OR REPLACE TABLE outcomes AS
           WITH ranked AS (SELECT *, row_number() OVER (PARTITION BY {0} ORDER BY {1} kind = 'row' DESC) AS place
                           FROM {2} LEFT JOIN owners ON run_id = {3}),
                own AS (SELECT *, place = min(place) OVER (PARTITION BY {0}, owner) AS is_own_winner FROM ranked),
                judged AS (SELECT *, is_own_winner AND kind <> 'tombstone' AND ({4}) IS NOT TRUE AS may_show
                           FROM own WINDOW k AS (PARTITION BY {0}))
           SELECT {5}, {6}, kind,
                  CASE WHEN NOT is_own_winner THEN 'gone'
                       WHEN kind = 'tombstone' THEN kind
                       WHEN place = min(place) FILTER (may_show) OVER (PARTITION BY {0}) THEN 'row'
                       ELSE 'outranked' END AS outcome
           FROM judged QUALIFY outcome <> kind)",
        join(key, ", "), ranking, TRY(versions(rows_, tombstones_, join(columns, ", "), is_contested())),
        run_id, is_removed, query::kFileColumn, query::kRowColumn));
  }

  Result<std::vector<iceberg::DataFile>> copy(const PendingSnapshot& from, const Scan& scan,
                                              PendingSnapshot& to, std::string_view outcome) const {
    const std::string chosen = fmt::format("FROM outcomes WHERE outcome = '{}'", outcome);
    if (TRY(sql_.fetch_integer("SELECT count(*) " + chosen)) == 0) return {};
    std::vector<std::string> columns;
    for (const iceberg::Field& field : to.table().schema().fields) {
      columns.push_back(field.name == kOutrankedColumn ? "true AS " + field.name
                                                       : "t." + quote_name(field.name));
    }
    return to.write({fmt::format("SELECT {} FROM {} t SEMI JOIN ({}) f USING ({}, {})", join(columns, ", "),
                                 TRY(from.rows_of(scan)), chosen, query::kFileColumn, query::kRowColumn)});
  }

  Status move_versions() {
    const auto outranked = TRY(copy(merge_.rows, rows_, merge_.tombstones, "outranked"));
    const auto uncovered = TRY(copy(merge_.tombstones, tombstones_, merge_.rows, "row"));
    TRY(merge_.rows.delete_rows(rows_, "FROM outcomes"));
    // Where tables are committed one by one, an uncovered row keeps its copy in case the second commit fails.
    // The copy loses its next tie.
    const bool is_atomic = TRY(merge_.context.catalog.commits_tables_together());
    TRY(merge_.tombstones.delete_rows(tombstones_,
                                      is_atomic ? "FROM outcomes" : "FROM outcomes WHERE outcome <> 'row'"));
    merge_.tombstones.add(outranked);
    merge_.rows.add(uncovered);
    return {};
  }

  const SharedMerge& merge_;
  query::Connection& sql_;
  std::vector<std::string> key_;  // quoted
  Scan rows_, tombstones_;        // the files that may hold a contested key
};

}  // namespace

Status resolve_shared_merge(const SharedMerge& merge) {
  if (!merge.has_withdrawn && merge.rows.added_files().data.empty() &&
      merge.tombstones.added_files().data.empty()) {
    return {};
  }
  std::ignore = TRY(merge.tombstones.sql());  // which lets DuckDB reach its files
  return SharedMerger(merge, *TRY(merge.rows.sql())).run();
}

}  // namespace tarn
