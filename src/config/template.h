#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/cron.h"
#include "base/secret.h"
#include "decode/page.h"

namespace tarn {

// What is used of one for_each item, by dotted name: "symbol", "issue.number".
using Item = std::map<std::string, decode::FieldValue>;

constexpr auto kCursorVariable = "cursor";

// The first value that an incremental crawl wants.
struct CursorValue {
  decode::FieldValue value;       // none on a first run with no initial one
  std::optional<Timestamp> time;  // if it is known to be one
};

struct Variables {
  Slot slot;
  const Item* item = nullptr;
  CursorValue cursor;
};

// Where a value is put, and so how it is escaped.
enum class Quoting : std::uint8_t { kText, kUrl, kForm, kJsonString, kXml, kSql };

// Text with ${SECRET}s and {{ variable [+|- duration] [| filter] }}s. What a variable yields is only ever
// data: it is escaped for its place, and is never searched for references.
class Template {
 public:
  // `text.source` is the template. Errors are kUsage.
  static Result<Template> parse(const SecretText& text);

  static Template literal(std::string text);

  Result<std::string> render(const Variables& variables, Quoting quoting = Quoting::kText) const;
  // As a JSON value. A template that is one variable and nothing else keeps that variable's type.
  Result<std::string> render_json(const Variables& variables) const;

  // The name of its variable, if it is that and nothing else; or else empty.
  std::string sole_variable() const;

  const SecretText& source() const { return source_; }
  std::vector<std::string> variable_names() const;
  // What is written between that variable and the one before it.
  std::string_view text_before(std::size_t variable) const { return literals_[variable].source; }

 private:
  struct Variable {
    std::string name;
    Duration offset{};
    std::string filter;
    std::string format;  // for the filter `format`
  };

  static Result<Variable> parse_variable(std::string_view text);
  static Result<decode::FieldValue> evaluate_cursor(const Variable& variable, const CursorValue& cursor);
  static Result<decode::FieldValue> evaluate(const Variable& variable, const Variables& variables);

  SecretText source_;
  std::vector<SecretText> literals_;  // one before each variable, and one after the last
  std::vector<Variable> variables_;
};

}  // namespace tarn
