#include "table/sole_writer.h"

namespace tarn {
namespace {

constexpr auto kExclusiveKey = "tarn.exclusive";

}  // namespace

Status record_exclusive_setting(TableEdit& edit, const TableSettings& table) {
  const std::string setting = table.exclusive_setting();
  return setting.empty() ? edit.remove_property(kExclusiveKey)
                         : edit.set_properties({{kExclusiveKey, setting}});
}

Status check_sole_writer(const TableSettings& table, const std::optional<Table>& base,
                         const LoadedRecord& record, const std::string& id, bool may_edit) {
  if (!base || is_placeholder(base->metadata)) return {};
  const iceberg::Properties& properties = base->metadata.properties;
  const std::string stored = properties.contains(kExclusiveKey) ? properties.at(kExclusiveKey) : "";
  const std::string wanted = table.exclusive_setting();
  const bool is_child = !properties.contains(kLoadedKey);
  if (!stored.empty() && (is_child || !record.has_only(id) || (!may_edit && stored != wanted))) {
    return fail(ErrorKind::kUsage,
                "{} is loaded with `{}`, so nothing else may load it; choose another table",
                table.name.text(), stored);
  }
  if (!wanted.empty() && !record.has_only(id)) {
    return fail(
        ErrorKind::kUsage,
        "`{}` needs a table that nothing else loads, and {} has rows of another pipeline or of an import; "
        "set another table.name",
        wanted, table.name.text());
  }
  return {};
}

}  // namespace tarn
