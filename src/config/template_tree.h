#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/template.h"
#include "config/yaml_node.h"

namespace tarn {

// A value that is written as YAML with templates in it, and sent as JSON or as a form.
struct TemplateTree {
  enum class Kind : std::uint8_t { kLiteral, kTemplate, kObject, kArray };

  Kind kind = Kind::kObject;
  std::string key;      // in the parent object
  std::string literal;  // JSON text
  Template text;
  std::vector<TemplateTree> children;

  // `read_text` is given each scalar that is a string.
  static Result<TemplateTree> read(const YamlNode& node,
                                   const std::function<Result<Template>(const YamlNode&)>& read_text);

  // Puts a JSON value at `path`, making objects on the way.
  void set(std::span<const std::string> path, std::string json);
  // Takes out what is at `path`, which is not empty.
  std::optional<TemplateTree> extract(std::span<const std::string> path);
  Result<std::string> render_json(const Variables& variables) const;
  Result<std::string> render_form(const Variables& variables) const;
  // Text that changes whenever the tree does, with no secret read.
  std::string outline() const;
  void collect_templates(std::vector<const Template*>& templates) const;
};

}  // namespace tarn
