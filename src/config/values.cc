#include "config/values.h"

#include <algorithm>

#include "base/text.h"

namespace tarn {

Result<Template> read_template(const YamlNode& node, bool has_schedule, const std::vector<std::string>& names,
                               Secrecy secrecy) {
  Template text = TRY(node.text_template(secrecy));
  for (const std::string& name : text.variable_names()) {
    if (name == "slot.end" && !has_schedule) {
      return node.error("slot.end needs a `schedule`, which says how long a slot is");
    }
    const std::string first = decode::parse_path(name)[0];
    if (name.starts_with("slot.") || std::ranges::contains(names, first)) continue;
    if (first == kCursorVariable)
      return node.error("`cursor` is known only in an HTTP request with source.incremental");
    if (first == "stream")
      return node.error("`stream` is known only in a file with `streams`, and takes no filter");
    return node.error("there is no variable `{}`; use slot.start, slot.end or {}", excerpt(first),
                      names.empty() ? "a for_each item" : join(names, " or "));
  }
  return text;
}

Result<Template> read_sql(const YamlNode& node, bool has_schedule) {
  Template sql = TRY(read_template(node, has_schedule, {}, Secrecy::kSetting));
  if (sql.source().has_references()) {
    return node.error("SQL cannot use ${{...}}, since a secret could end up in the table");
  }
  return sql;
}

Result<TimeUnit> read_unit(const YamlNode& node) { return node.choice<TimeUnit>(time_unit_names()); }

bool is_header_name(std::string_view name) {
  const auto is_allowed = [](char c) {
    return c > ' ' && c < 0x7f && !std::string_view(R"("(),/:;<=>?@[\]{})").contains(c);
  };
  return !name.empty() && std::ranges::all_of(name, is_allowed);
}

Result<std::string> read_header_name(const YamlNode& node, const std::string& name) {
  if (!is_header_name(name)) return node.error("a header's name has no spaces, colons or quotes");
  return name;
}

}  // namespace tarn
