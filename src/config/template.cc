#include "config/template.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"
#include "base/time_format.h"

namespace tarn {
namespace {

using decode::FieldValue;

bool is_slot(std::string_view name) { return name == "slot.start" || name == "slot.end"; }

FieldValue format_time(Timestamp time, const std::string& filter, const std::string& format) {
  static const std::map<std::string, std::int64_t> micros_per_unit{
      {"s", kMicrosPerSecond}, {"ms", 1000}, {"us", 1}};
  if (micros_per_unit.contains(filter)) {
    return {FieldValue::Kind::kNumber,
            std::to_string(floor_div(to_micros(time), micros_per_unit.at(filter)))};
  }
  return {FieldValue::Kind::kString, filter.empty() || filter == "iso"
                                         ? format_timestamp(time)
                                         : format_timestamp(time, filter == "date" ? "%F" : format)};
}

std::string escape_json(std::string_view text) {
  const std::string quoted = json_string(text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string escape_xml(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped += std::string_view("<>&'\"").contains(c) ? fmt::format("&#{};", +c) : std::string(1, c);
  }
  return escaped;
}

std::string escape_sql(std::string_view text) { return replace_all(std::string(text), "'", "''"); }

using Escape = std::string (*)(std::string_view);

Escape escape_for(Quoting quoting) {
  return std::array<Escape, 6>{
      nullptr, percent_encode, percent_encode, escape_json, escape_xml, escape_sql}[std::to_underlying(
      quoting)];
}

}  // namespace

Template Template::literal(std::string text) {
  Template made;
  made.source_ = SecretText::literal(std::move(text));
  made.literals_ = {made.source_};
  return made;
}

Result<Template> Template::parse(const SecretText& text) {
  Template parsed;
  parsed.source_ = text;
  for (std::string_view rest = text.source;;) {
    const std::size_t open = rest.find("{{");
    SecretText literal{std::string(rest.substr(0, open)), text.folder, text.secrecy};
    if (!literal.has_references() && literal.source != text.source) literal.secrecy = Secrecy::kSetting;
    parsed.literals_.push_back(std::move(literal));
    TRY(parsed.literals_.back().check());
    if (open == std::string_view::npos) return parsed;
    const std::size_t close = rest.find("}}", open);
    if (close == std::string_view::npos) return fail(ErrorKind::kUsage, "a {{{{ is never closed by }}}}");
    parsed.variables_.push_back(TRY(parse_variable(rest.substr(open + 2, close - open - 2))));
    rest.remove_prefix(close + 2);
  }
}

Result<Template::Variable> Template::parse_variable(std::string_view text) {
  const std::size_t bar = std::min(text.find('|'), text.size());
  const std::string_view expression = trim(text.substr(0, bar));
  const std::string_view stem = trim(expression.substr(0, expression.find_first_of("+-")));
  // `cursor-id` may be the name of an item.
  const bool is_cursor =
      stem == kCursorVariable &&
      (stem == expression || parse_duration(expression.substr(expression.find_first_of("+-") + 1)));
  const bool is_time = is_cursor || expression.starts_with("slot.");
  const std::size_t sign =
      is_time ? std::min(expression.find_first_of("+-"), expression.size()) : expression.size();
  Variable variable{.name = std::string(trim(expression.substr(0, sign)))};
  if (variable.name.empty() || (is_time && !is_cursor && !is_slot(variable.name))) {
    return fail(ErrorKind::kUsage,
                "`{}` is not a variable; use slot.start, slot.end or the name given by for_each.as",
                excerpt(variable.name));
  }
  if (sign < expression.size()) {
    variable.offset = TRY(parse_duration(expression.substr(sign + 1))) * (expression[sign] == '-' ? -1 : 1);
  }
  if (bar == text.size()) return variable;

  const std::string_view filter = trim(text.substr(bar + 1));
  constexpr std::string_view kQuotes = "\"'";
  if (is_time && filter.size() > 9 && filter.starts_with("format(") && kQuotes.contains(filter[7]) &&
      filter.ends_with(std::string{filter[7], ')'})) {
    variable.filter = "format";
    variable.format = filter.substr(8, filter.size() - 10);
    TRY(check_time_format(variable.format, TimeFormatUse::kWrite));
    return variable;
  }
  std::vector<std::string> known;
  if (is_time) known = {"s", "ms", "us", "date", "iso", "format('%Y%m%d')"};
  if (!is_time || is_cursor) known.append_range(std::array{"text", "path"});
  if (!std::ranges::contains(known, filter)) {
    return fail(ErrorKind::kUsage, "`{}` is not a filter for {}; use one of {}", excerpt(filter),
                excerpt(variable.name), join(known, ", "));
  }
  variable.filter = filter;
  return variable;
}

Result<FieldValue> Template::evaluate_cursor(const Variable& variable, const CursorValue& cursor) {
  if (!cursor.value.has_value()) return FieldValue{FieldValue::Kind::kNull};
  const bool is_text = variable.filter == "text" || variable.filter == "path";
  if (variable.offset == Duration() && (variable.filter.empty() || is_text)) {
    // It comes from the API's data, and may stand inside a quoted string of a query.
    if (cursor.value.text.find_first_of("\"'\\") != std::string::npos)
      return fail("the cursor {} has a quote or a backslash; send it with incremental.param",
                  excerpt(cursor.value.json()));
    return is_text ? FieldValue{FieldValue::Kind::kString, cursor.value.text} : cursor.value;
  }
  if (!cursor.time) {
    return fail(
        "the cursor {} is not known to be a time, so it has no offset and no filter but `text`; set "
        "incremental.unit or incremental.format",
        excerpt(cursor.value.json()));
  }
  if (is_text || (variable.filter.empty() && parse_double(cursor.value.text)))
    return fail("say how the moved cursor is written, as in {{{{ cursor - 1s | s }}}}");
  return format_time(*cursor.time + variable.offset, variable.filter, variable.format);
}

Result<FieldValue> Template::evaluate(const Variable& variable, const Variables& variables) {
  if (is_slot(variable.name)) {
    const Timestamp time = variable.name == "slot.start" ? variables.slot.start : variables.slot.end;
    return format_time(time + variable.offset, variable.filter, variable.format);
  }
  if (variable.name == kCursorVariable && (!variables.item || !variables.item->contains(variable.name)))
    return evaluate_cursor(variable, variables.cursor);
  if (!variables.item || !variables.item->contains(variable.name) ||
      !variables.item->at(variable.name).has_value()) {
    return fail("a for_each item has no value for {{{{ {} }}}}; check the name against the records",
                variable.name);
  }
  FieldValue value = variables.item->at(variable.name);
  if (!variable.filter.empty()) value.kind = FieldValue::Kind::kString;
  return value;
}

Result<std::string> Template::render(const Variables& variables, Quoting quoting) const {
  const Escape escape = escape_for(quoting);
  std::string out;
  for (std::size_t i = 0; i < literals_.size(); ++i) {
    SecretText literal = literals_[i];
    // Before a URL's query, a secret may be a whole host or path, and must stay as it is.
    if (quoting == Quoting::kUrl && !out.contains('?')) {
      const std::size_t query = std::min(literal.source.find('?'), literal.source.size());
      out += TRY(SecretText{literal.source.substr(0, query), literal.folder, literal.secrecy}.reveal());
      literal.source.erase(0, query);
    }
    out += TRY(literal.reveal(escape));
    if (i == variables_.size()) break;

    const auto [kind, value] = TRY(evaluate(variables_[i], variables));
    const bool keeps_slashes = quoting == Quoting::kUrl && variables_[i].filter == "path";
    if (quoting == Quoting::kUrl && !out.contains('?')) {
      for (const std::string_view segment :
           keeps_slashes ? split(value, '/') : std::vector<std::string_view>{value}) {
        if (segment == "." || segment == "..") {
          return fail("the value `{}` would lead out of the URL's path", excerpt(value));
        }
      }
    }
    const std::string escaped = escape ? escape(value) : value;
    // In SQL a time may be written with its quotes or without.
    const bool needs_quotes = quoting == Quoting::kSql && kind == FieldValue::Kind::kString &&
                              !out.ends_with('\'') && !literals_[i + 1].source.starts_with('\'');
    if (needs_quotes) {
      out += "'" + escaped + "'";
    } else {
      out += keeps_slashes ? replace_all(escaped, "%2F", "/") : escaped;
    }
  }
  return out;
}

Result<std::string> Template::render_json(const Variables& variables) const {
  if (!sole_variable().empty()) return TRY(evaluate(variables_[0], variables)).json();
  return json_string(TRY(render(variables)));
}

std::string Template::sole_variable() const {
  return variables_.size() == 1 && literals_[0].source.empty() && literals_[1].source.empty()
             ? variables_[0].name
             : "";
}

std::vector<std::string> Template::variable_names() const {
  std::vector<std::string> names(variables_.size());
  std::ranges::transform(variables_, names.begin(), &Variable::name);
  return names;
}

}  // namespace tarn
