#include "source/database/postgres/catalog.h"

#include <ranges>

#include <fmt/ranges.h>
#include "base/hash.h"
#include "source/database/postgres/types.h"

namespace tarn::database::postgres {

Result<std::vector<ListedTable>> list_tables(Session& session, bool for_log) {
  // The log names a row by its replica identity. A key that can be deferred may stand twice on the way.
  const std::string key =
      for_log
          ? "CASE WHEN c.relreplident = 'i' THEN i.indisreplident ELSE i.indisprimary AND i.indimmediate END"
          : "i.indisprimary";
  std::vector<ListedTable> tables;
  for (const Row& row : TRY(session.query(fmt::format(R"sql(
      SELECT n.nspname, c.relname, pg_table_is_visible(c.oid),
             c.relkind IN ('r', 'p') AND NOT c.relispartition AND NOT EXISTS (
               SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'),
             (SELECT json_agg(a.attname ORDER BY k.place)
              FROM pg_index i, unnest(i.indkey) WITH ORDINALITY k(number, place), pg_attribute a
              WHERE i.indrelid = c.oid AND {} AND k.place <= i.indnkeyatts AND a.attrelid = c.oid AND a.attnum = k.number)
      FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
      WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
      ORDER BY 1, 2)sql",
                                                      key)))) {
    const Json names = parse_json(row.text(4)).value_or(Json::array());
    tables.push_back({{row.text(0), row.text(1)}, names, row.is_true(2), row.is_true(3)});
  }
  return tables;
}

Result<std::map<TableRef, Described>> describe_tables(Session& session, std::span<const TableRef> tables) {
  Json names = Json::array();
  for (const TableRef& table : tables) names.push_back({table.schema, table.name});
  std::map<TableRef, Described> found;
  std::map<std::int64_t, Described*> by_oid;
  for (const Row& row : TRY(session.query(R"sql(
      SELECT n.nspname, c.relname, c.oid, c.relkind, obj_description(c.oid, 'pg_class'), files.*
      FROM json_array_elements($1::json) t
      JOIN pg_namespace n ON n.nspname = t->>0 JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t->>1,
      LATERAL (SELECT string_agg(l.relfilenode::text, ' ' ORDER BY l.oid), sum(size),
                      CASE WHEN bool_and(l.relkind IN ('r', 'm')) THEN max(size) / current_setting('block_size')::int END
               FROM pg_class l, pg_relation_size(l.oid) size
               WHERE l.relkind <> 'p' AND l.oid = ANY (c.oid || ARRAY(
                 SELECT relid::oid FROM pg_partition_tree(c.oid) WHERE c.relkind = 'p'))) files
      WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f'))sql",
                                          {dump(names)}))) {
    const TableRef table{row.text(0), row.text(1)};
    const char kind = row.text(3)[0];
    // A table that others inherit from is read without their rows, since each is a table of its own.
    by_oid[row.integer(2)] =
        &(found[table] = {.oid = static_cast<Oid>(row.integer(2)),
                          .kind = kind,
                          .relation = {.from = (kind == 'r' ? "ONLY " : "") + qualified(table),
                                       .comment = row.text(4),
                                       .version = Checksum::of(row.text(5))},
                          .bytes = row.integer(6),
                          .blocks = row.integer(7)});
  }

  const std::vector<Row> columns = TRY(session.query(R"sql(
      SELECT attrelid, attname, atttypid, atttypmod, attndims, format_type(atttypid, atttypmod),
             attnotnull AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'n'
                                        AND conkey[1] = attnum AND NOT convalidated),
             col_description(attrelid, attnum), attnum, attgenerated, a.xmin,
             atthasmissing OR (relkind = 'p' AND EXISTS (
               SELECT FROM pg_partition_tree(attrelid) p JOIN pg_attribute l ON l.attrelid = p.relid
               WHERE l.attname = a.attname AND l.atthasmissing))
      FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid
      WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum)sql",
                                                     {oid_list(found)}));
  const Types types =
      TRY(Types::read(session, {std::from_range, std::views::transform(columns, [](const Row& row) {
                                  return static_cast<Oid>(row.integer(2));
                                })}));
  for (const Row& row : columns) {
    Described& table = *by_oid.at(row.integer(0));
    Column& column = table.relation.columns.emplace_back(Column{.name = row.text(1),
                                                                .source_type = row.text(5),
                                                                .is_not_null = row.is_true(6),
                                                                .comment = row.text(7)});
    types.assign(column, static_cast<Oid>(row.integer(2)), static_cast<int>(row.integer(3)),
                 static_cast<int>(row.integer(4)));
    table.attributes[column.name] = {static_cast<int>(row.integer(8)), row.text(9)[0], row.is_true(11)};
    table.definition = Checksum::of(table.definition + row.text(10));
  }
  return found;
}

std::string qualified(const TableRef& table) {
  return quote_name(table.schema) + "." + quote_name(table.name);
}

std::string oid_list(const std::map<TableRef, Described>& tables) {
  return fmt::format("{{{}}}",
                     fmt::join(std::views::transform(std::views::values(tables), &Described::oid), ","));
}

}  // namespace tarn::database::postgres
