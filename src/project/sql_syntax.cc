#include "project/sql_syntax.h"

#include <ranges>

#include <memory>

#include "base/text.h"
#include "config/yaml_node.h"
#include "query/duckdb.h"
#include "query/sql_text.h"

namespace tarn {
namespace {

class SyntaxCheck {
 public:
  // `before` and `after` are what a load puts around it.
  Status parse(const YamlNode& node, const Template& sql, std::string_view before = "",
               std::string_view after = "") {
    if (!connection_) connection_ = TRY(query::Connection::open(query::Connection::Memory::kLittle));
    const std::string text = query::quote_default_namespace(TRY(sql.render({}, Quoting::kSql)));
    // Any other error only says that the statement has no JSON form.
    const auto errors = TRY(connection_->fetch(
        fmt::format("SELECT tree ->> 'error_message' FROM (SELECT json_serialize_sql({}) AS tree) "
                    "WHERE (tree ->> 'error_type') = 'parser'",
                    query::quote_text(fmt::format("{}{}\n{}", before, text, after)))));
    if (errors.empty()) return {};
    const std::string message = excerpt(errors[0][0].value_or(""), 300);
    const bool ends_early = !after.empty() && message.ends_with(fmt::format("at or near \"{}\"", after));
    return node.error("{}", ends_early ? "syntax error at its end, or at a `)`" : message);
  }

  // Its checks and its computed columns, with those of its children.
  Status parse_table(const YamlNode& checks, const YamlNode& node, const TableSettings& table) {
    for (const auto& [item, check] : std::views::zip(checks.items(), table.checks)) {
      if (check.kind == Check::Kind::kSql) TRY(parse(item["sql"], check.sql));
    }
    for (const ComputedColumn& column : table.computed)
      TRY(parse(node["columns"][column.name]["sql"], column.sql, "SELECT (", ")"));
    if (table.children.empty()) return {};
    for (const auto& [entry, child] : std::views::zip(TRY(node["children"].entries()), table.children))
      TRY(parse_table(entry["checks"], entry, child));
    return {};
  }

 private:
  std::unique_ptr<query::Connection> connection_;
};

}  // namespace

Status check_sql_syntax(const Project& project, const Pipeline& pipeline) {
  const YamlNode file = TRY(project.pipeline_keys(pipeline.name));
  SyntaxCheck check;
  if (const YamlNode where = file["source"][pipeline.source->kind.name]["for_each"]["where"])
    TRY(check.parse(where, TRY(where.text_template()), "SELECT 1 WHERE (", ")"));
  if (!pipeline.table) return {};
  const TableSettings& table = *pipeline.table;
  if (pipeline.query() && pipeline.engine == Engine::kBuiltin) {
    TRY(check.parse(file["source"][pipeline.source->kind.name], pipeline.query()->sql));
  }
  if (table.where) TRY(check.parse(file["table"]["where"], *table.where, "SELECT 1 WHERE (", ")"));
  if (table.delete_when)
    TRY(check.parse(file["table"]["delete_when"], *table.delete_when, "SELECT 1 WHERE (", ")"));
  return check.parse_table(file["checks"], file["table"], table);
}

}  // namespace tarn
