#include "maintenance/checked_tables.h"

#include <set>

#include "base/log.h"
#include "base/text.h"
#include "catalog/loaded_ranges.h"
#include "run/signal.h"
#include "table/system_table.h"

namespace tarn {
namespace {

Result<std::set<TableName>> tables_of_pipelines(const Lake& lake) {
  std::set<TableName> tables{signals_table()};
  for (const std::string& name : TRY(lake.project.pipeline_names())) {
    const auto pipeline = lake.project.pipeline(name);
    if (!pipeline || !pipeline->table) continue;
    tables.insert_range(pipeline->table->names_with_companions());
  }
  return tables;
}

}  // namespace

Result<std::vector<TableName>> checked_tables(const Lake& lake) {
  std::vector<TableName> names = TRY(lake.catalog.list_tables(lake.branch));
  if (lake.builtin) return names;
  const std::set<TableName> own = TRY(tables_of_pipelines(lake));
  std::erase_if(names, [&](const TableName& name) {
    if (own.contains(name)) return false;
    const auto table = lake.catalog.load_table(lake.branch, name);
    if (table || failed_with(table, ErrorKind::kTransient)) return false;
    log::warn("leaving out {}: {}", printable(name.text()), table.error().message);
    return true;
  });
  return names;
}

}  // namespace tarn
