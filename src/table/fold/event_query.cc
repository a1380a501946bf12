#include "table/fold/event_query.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "query/scan_sql.h"
#include "table/key_lookup.h"
#include "table/system_columns.h"
#include "table/tombstones.h"

namespace tarn {
namespace {

using iceberg::Field;
using iceberg::Predicate;
using iceberg::Scan;
using query::quote_name;

class EventQueryWriter {
 public:
  EventQueryWriter(const Fold& fold, const EventLayout& layout)
      : fold_(fold), table_(fold.table), layout_(layout) {
    for (const std::string& column : table_.key) key_.push_back(quote_name(column));
  }

  Result<EventQuery> write() {
    TRY(add_records());
    records_ = "(" + all_parts() + ")";
    EventQuery query;
    if (visits_incoming_keys()) {
      TRY(TRY(fold_.rows.sql())
              ->execute(fmt::format("CREATE OR REPLACE TABLE incoming_keys AS SELECT {} FROM ({})",
                                    key_hash(), all_parts())));
    }
    query.rows = TRY(add_stored(fold_.rows, kind_sql(EventKind::kStoredRow), wanted_rows()));
    if (fold_.tombstones) {
      std::ignore = TRY(fold_.tombstones->sql());  // which lets DuckDB reach its files
      const std::string kind =
          fmt::format("if({}, {}, {})",
                      fold_.tombstones->table().schema().find(kUnrankedColumn) ? kUnrankedColumn : "false",
                      kind_sql(EventKind::kStoredUnranked), kind_sql(EventKind::kStoredTombstone));
      query.tombstones = TRY(add_stored(*fold_.tombstones, kind, is_incoming()));
    }
    query.select = TRY(sorted());
    return query;
  }

 private:
  static std::string kind_sql(EventKind kind) { return std::to_string(std::to_underlying(kind)); }

  // Keys go by their hashes, which are small. One that is visited for nothing stays as it is.
  std::string key_hash() const { return fmt::format("hash({})", join(key_, ", ")); }
  bool visits_incoming_keys() const {
    return std::ranges::none_of(
        fold_.crawls, [](const FoldedCrawl& crawl) { return crawl.is_whole || !crawl.truncations.empty(); });
  }
  std::string is_incoming() const {
    return visits_incoming_keys() ? key_hash() + " IN (FROM incoming_keys)" : "true";
  }
  std::string all_parts() const { return join(parts_, " UNION ALL "); }

  bool winds_back() const {
    return table_.past == Past::kVersions && layout_.time_column.empty() && table_.order_by.empty() &&
           fold_.redoes_from;
  }

  // A version that has ended matters only to a late record, or if what ended it is taken out.
  std::string wanted_rows() const {
    if (table_.past != Past::kVersions || layout_.takes_late_versions) return is_incoming();
    std::string current = fmt::format("{} IS NULL AND {}", kValidToColumn, is_incoming());
    if (!winds_back()) return current;
    return fmt::format("{} OR epoch_us({}) >= {}", current, kValidToColumn, to_micros(*fold_.redoes_from));
  }

  // The table's columns from a table that may lack some, and those that tell the event.
  std::string select(const iceberg::Schema& from, const std::string& kind, std::string_view place) const {
    std::string columns;
    for (const Field& field : layout_.fields) {
      columns += fmt::format("CAST({} AS {}) AS {}, ",
                             iceberg::find_field(from.fields, field.name) ? quote_name(field.name) : "NULL",
                             query::sql_type(field.type), quote_name(field.name));
    }
    return fmt::format(
        R"(SELECT {} {} AS "$kind", {}::VARCHAR[] AS "$unchanged", {})", columns, kind,
        iceberg::find_field(from.fields, kUnchangedColumn) ? quote_name(kUnchangedColumn) : "NULL", place);
  }

  Status add_records() {
    constexpr std::string_view kNoPlace = R"(0 AS "$file", 0::BIGINT AS "$pos")";
    const PendingSnapshot wide(fold_.rows.store(), fold_.of_partial_rows);
    // One part for all the crawls, as a replay may have thousands.
    for (const auto& [kind, group] : {std::pair{EventKind::kRecord, &StagedFiles::rows},
                                      {EventKind::kExcluded, &StagedFiles::excluded},
                                      {EventKind::kDelete, &StagedFiles::deleted},
                                      {EventKind::kPartial, &StagedFiles::partial}}) {
      std::vector<iceberg::DataFile> files;
      for (const FoldedCrawl& crawl : fold_.crawls) files.append_range(crawl.files.*group);
      if (files.empty() && kind != EventKind::kRecord) continue;
      const PendingSnapshot& reader = kind == EventKind::kPartial ? wide : fold_.rows;
      parts_.push_back(fmt::format("{} FROM {}", select(reader.table().schema(), kind_sql(kind), kNoPlace),
                                   TRY(reader.rows_of(scan_of(files)))));
      incoming_.append_range(files);
    }
    return {};
  }

  Result<Scan> add_stored(PendingSnapshot& pending, const std::string& kind, const std::string& condition) {
    Predicate filter;
    if (visits_incoming_keys() && !winds_back()) {
      if (incoming_.empty()) return Scan();
      filter = within_bounds_of(scan_of(incoming_), fold_.rows.table().schema(), table_.key,
                                &pending.table().schema());
    }
    Scan scan = TRY(pending.files(filter));
    if (scan.data.empty()) return scan;
    const std::vector columns(std::from_range,
                              std::views::transform(pending.table().schema().fields, &Field::name));
    const std::string rows = TRY(visits_incoming_keys() && !winds_back()
                                     ? rows_with_keys(pending, scan, table_.key, records_, columns)
                                     : pending.rows_of(scan));
    parts_.push_back(fmt::format(
        R"({} FROM {} JOIN ({}) files({}, "$file") USING ({}) WHERE {})",
        select(pending.table().schema(), kind, fmt::format(R"("$file", {} AS "$pos")", query::kRowColumn)),
        rows, numbered_files(scan, files_), query::kFileColumn, query::kFileColumn, condition));
    files_ += scan.data.size();
    return scan;
  }

  Result<std::string> sorted() const {
    std::vector<std::string> columns;
    columns.reserve(layout_.first_own);
    for (const Field& field : layout_.fields) columns.push_back(quote_name(field.name));
    std::string digests;
    const std::string origin = fmt::to_string(fmt::join(kOriginColumns, ", "));
    for (std::size_t branch = 0; branch < table_.children.size(); ++branch) {
      columns.push_back(fmt::format(R"("$child{}"."$digest")", branch));
      digests += fmt::format(R"( LEFT JOIN ({}) "$child{}" USING ({}))",
                             TRY(digests_sql(table_, fold_.children, branch,
                                             visits_incoming_keys() && !winds_back() ? "incoming_keys" : "")),
                             branch, origin);
    }
    // With a text in it, a sort key is always bytes.
    std::vector<std::string> rank{"'', 'ASC NULLS FIRST'"};
    std::vector<std::string> has_rank{table_.order_by.empty() ? "true" : "false"};
    for (const SortKey& term : table_.order_by) {
      rank.push_back(
          fmt::format("{}, '{} NULLS FIRST'", quote_name(term.column), term.least_wins ? "DESC" : "ASC"));
      has_rank.push_back(quote_name(term.column) + " IS NOT NULL");
    }
    std::vector<std::string> crawls{"('', 0)"};
    for (const FoldedCrawl& crawl : fold_.crawls)
      crawls.push_back(fmt::format("({}, {})", query::quote_text(crawl.run_id), crawls.size() - 1));
    return fmt::format(
        R"(SELECT {0}, "$kind"::INTEGER, coalesce("$crawl", 0)::INTEGER, create_sort_key({1}, 'ASC NULLS FIRST', '', 'ASC NULLS FIRST') AS "$key",
                  create_sort_key({2}), ({3})::INTEGER, {4}::TIMESTAMPTZ, "$unchanged", "$file"::INTEGER, "$pos"
           FROM ({5}) LEFT JOIN (VALUES {6}) crawls({7}, "$crawl") USING ({7}) {8}
           ORDER BY "$key", {9} NULLS FIRST, "$kind")",
        join(columns, ", "), join(key_, ", 'ASC NULLS FIRST', "), join(rank, ", "), join(has_rank, " OR "),
        layout_.time_column.empty() ? "NULL" : quote_name(layout_.time_column), all_parts(),
        join(crawls, ", "), kRunIdColumn, digests, fmt::join(kOriginColumns, " NULLS FIRST, "));
  }

  const Fold& fold_;
  const TableSettings& table_;
  const EventLayout& layout_;
  std::vector<std::string> key_;  // quoted
  std::vector<std::string> parts_;
  std::string records_;  // a subquery
  std::vector<iceberg::DataFile> incoming_;
  std::size_t files_ = 0;
};

}  // namespace

std::string numbered_files(const Scan& scan, std::size_t first) {
  std::vector<std::string> rows;
  rows.reserve(scan.data.size());
  for (const iceberg::LiveFile& file : scan.data)
    rows.push_back(fmt::format("({}, {})", query::quote_text(file.path), first++));
  return "VALUES " + join(rows, ", ");
}

Result<EventQuery> query_events(const Fold& fold, const EventLayout& layout) {
  return EventQueryWriter(fold, layout).write();
}

}  // namespace tarn
