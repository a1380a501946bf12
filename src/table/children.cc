#include "table/children.h"
#include <fmt/ranges.h>
#include <algorithm>
#include <map>
#include "base/text.h"
#include "query/scan_sql.h"
#include "table/column_record.h"
#include "table/removed_rows.h"
#include "table/system_columns.h"

namespace tarn {
namespace {

using iceberg::Field;
using query::quote_name;

std::string origin_list(std::string_view prefix = "") {
  return fmt::format("{}{}", prefix, fmt::join(kOriginColumns, fmt::format(", {}", prefix)));
}

class ParentFollower {
 public:
  ParentFollower(const TableSettings& table, query::Connection& sql) : table_(table), sql_(sql) {}

  // Fills `new_parents` and `old_parents`, without the rows that have only moved to another file.
  Status compare(PendingSnapshot& parent, const RowOrigins& outdated, bool starts_empty) {
    std::vector<std::string> used(std::from_range, kOriginColumns);
    for (const Field& field : validity_fields(table_.past)) used.push_back(field.name);
    const std::string state = join(used, ", ");
    std::string same = "true";
    for (const std::string& name : used) same += fmt::format(" AND n.{0} IS NOT DISTINCT FROM o.{0}", name);
    std::string key;
    for (const Field& field : recorded_schema(parent.table()).fields) {
      if (!std::ranges::contains(table_.key, field.name)) continue;
      const std::string alias = fmt::format("key{}", keys_.size());
      keys_[link_source(field)] = alias;
      key += fmt::format(", {} AS {}", quote_name(field.name), alias);
    }
    const std::string added =
        fmt::format("SELECT {}{} FROM {}", state, key, TRY(parent.rows_of(parent.added_files())));
    const std::string removed = starts_empty
                                    ? fmt::format("SELECT {} FROM ({}) WHERE false", state, added)
                                    : fmt::format("SELECT {} FROM {} WHERE NOT {}", state,
                                                  TRY(removed_rows(parent, used)), outdated.condition());
    TRY(sql_.execute("CREATE OR REPLACE TABLE removed_parents AS " + removed));
    TRY(sql_.execute(
        fmt::format("CREATE OR REPLACE TABLE new_parents AS FROM ({}) n ANTI JOIN removed_parents o ON {}",
                    added, same)));
    return sql_.execute(fmt::format(
        "CREATE OR REPLACE TABLE old_parents AS FROM removed_parents o ANTI JOIN ({}) n ON {}", added, same));
  }

  Status follow(ChildRows& child) {
    std::ignore = TRY(child.pending.sql());  // which lets DuckDB reach its files
    TRY(link(child));
    const iceberg::Scan donors =
        TRY(files_of(child, fmt::format("{}{} FROM links", kDonorPrefix, kRunIdColumn)));
    const iceberg::Scan stored = TRY(files_of(child, fmt::format("{} FROM old_parents", kRunIdColumn)));
    std::vector<std::string> selects;
    for (const iceberg::Scan& scan : {donors, scan_of(child.elements)}) {
      if (scan.data.empty()) continue;
      selects.push_back(fmt::format("SELECT {} FROM {} c JOIN links p ON ({}) = ({})", columns_of(child),
                                    TRY(child.pending.rows_of(scan)), origin_list("c."),
                                    origin_list(fmt::format("p.{}", kDonorPrefix))));
    }
    const std::vector<iceberg::DataFile> files =
        selects.empty() ? std::vector<iceberg::DataFile>()
                        : TRY(child.pending.write({join(selects, " UNION ALL ")}));
    if (!stored.data.empty()) {
      TRY(child.pending.delete_rows(
          stored,
          fmt::format("SELECT {}, {} FROM {} SEMI JOIN old_parents USING ({})", query::kFileColumn,
                      query::kRowColumn,
                      TRY(child.pending.rows_of(stored, {std::from_range, kOriginColumns})), origin_list())));
    }
    child.pending.add(files);
    return {};
  }

 private:
  // The stored files that may have rows of the crawls in a column.
  Result<iceberg::Scan> files_of(const ChildRows& child, const std::string& column) {
    RowOrigins runs;
    for (const query::TextRow& row : TRY(sql_.fetch("SELECT DISTINCT " + column))) {
      if (row[0]) runs.add(*row[0]);
    }
    return runs.files_in(child.pending);
  }

  // Makes `links`: each new parent, with the origin of the record whose elements it has.
  Status link(const ChildRows& child) {
    std::string donors;
    for (const char* name : kOriginColumns) {
      donors += child.heirs.empty() ? fmt::format(", {0} AS {1}{0}", name, kDonorPrefix)
                                    : fmt::format(", coalesce({1}{0}, n.{0}) AS {1}{0}", name, kDonorPrefix);
    }
    TRY(sql_.execute("DROP TABLE IF EXISTS heirs"));
    if (!child.heirs.empty()) TRY(sql_.create_table("heirs", child.heirs));
    return sql_.execute(
        fmt::format("CREATE OR REPLACE VIEW links AS SELECT n.*{} FROM new_parents n {}", donors,
                    child.heirs.empty() ? "" : fmt::format("LEFT JOIN heirs USING ({})", origin_list())));
  }

  // Of the element `c` and its parent `p`.
  std::string columns_of(const ChildRows& child) const {
    std::vector<std::string> columns;
    for (const Field& field : recorded_schema(child.pending.table()).fields) {
      const bool is_parents = std::ranges::contains(kOriginColumns, field.name) ||
                              std::ranges::contains(validity_fields(table_.past), field.name, &Field::name);
      columns.push_back(keys_.contains(field.doc) ? fmt::format("CAST(p.{} AS {})", keys_.at(field.doc),
                                                                query::sql_type(field.type))
                                                  : (is_parents ? "p." : "c.") + quote_name(field.name));
    }
    return join(columns, ", ");
  }

  const TableSettings& table_;
  query::Connection& sql_;
  std::map<std::string, std::string> keys_;  // the columns of `new_parents`, by link_source()
};

}  // namespace

Result<std::string> digests_sql(const TableSettings& table, std::span<const ChildRows> children,
                                std::size_t branch, const std::string& keys) {
  std::vector<std::string> links;
  links.reserve(table.key.size());
  for (const std::string& name : table.key) links.push_back(quote_name("parent_" + name));

  std::vector<std::string> selects;
  for (std::size_t number = 0; const ChildRows& child : children) {
    if (child.branch != branch) continue;
    std::ignore = TRY(child.pending.sql());  // which lets DuckDB reach its files
    std::string values = fmt::format("'{}', 'ASC NULLS FIRST'", number++);
    for (const Field& field : recorded_schema(child.pending.table()).fields) {
      if (!field.doc.starts_with(kParentKeyPrefix) && !is_system_column(field)) {
        values += fmt::format(", {}, 'ASC NULLS FIRST'", quote_name(field.name));
      }
    }
    const std::string select =
        fmt::format("SELECT {}, md5_number(create_sort_key({})) AS digest", origin_list(), values);
    selects.push_back(fmt::format("{} FROM {}", select, TRY(child.pending.rows_of(scan_of(child.elements)))));
    selects.push_back(
        fmt::format("{} FROM {} WHERE {}", select, TRY(child.pending.rows_of(TRY(child.pending.files()))),
                    keys.empty() ? "true" : fmt::format("hash({}) IN (FROM {})", join(links, ", "), keys)));
  }
  // No two elements of a record are equal, since each has its indexes. DuckDB is slow to print 128 bits in
  // decimal.
  return fmt::format(
      R"(SELECT {0}, md5(create_sort_key(bit_xor(digest), 'ASC NULLS FIRST')) AS "$digest" FROM ({1}) GROUP BY {0})",
      origin_list(), join(selects, " UNION ALL "));
}

std::string link_source(const Field& key) {
  return fmt::format("{}{}", kParentKeyPrefix, is_system_column(key) || key.doc.empty() ? key.name : key.doc);
}

Status follow_parent(const TableSettings& table, PendingSnapshot& parent, const RowOrigins& outdated,
                     bool starts_empty, std::span<ChildRows> children) {
  ParentFollower follower(table, *TRY(parent.sql()));
  TRY(follower.compare(parent, outdated, starts_empty));
  for (ChildRows& child : children) TRY(follower.follow(child));
  return {};
}

}  // namespace tarn
