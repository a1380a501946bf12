#include "config/template_tree.h"

#include <algorithm>

#include "base/text.h"

namespace tarn {

Result<TemplateTree> TemplateTree::read(const YamlNode& node,
                                        const std::function<Result<Template>(const YamlNode&)>& read_text) {
  TemplateTree tree{node.is_map() ? Kind::kObject : Kind::kArray, node.key()};
  if (node.is_map() || node.is_list()) {
    for (const YamlNode& child : node.is_map() ? TRY(node.entries()) : node.items()) {
      tree.children.push_back(TRY(read(child, read_text)));
    }
    return tree;
  }
  const decode::FieldValue value = TRY(node.scalar());
  if (value.kind != decode::FieldValue::Kind::kString)
    return TemplateTree{Kind::kLiteral, node.key(), value.json()};
  return TemplateTree{Kind::kTemplate, node.key(), "", TRY(read_text(node))};
}

void TemplateTree::set(std::span<const std::string> path, std::string json) {
  if (path.empty()) {
    *this = {.kind = Kind::kLiteral, .key = key, .literal = std::move(json)};
    return;
  }
  if (kind != Kind::kObject) *this = {.key = key};
  const auto found = std::ranges::find(children, path[0], &TemplateTree::key);
  (found != children.end() ? *found : children.emplace_back(Kind::kObject, path[0]))
      .set(path.subspan(1), std::move(json));
}

std::optional<TemplateTree> TemplateTree::extract(std::span<const std::string> path) {
  const auto found = std::ranges::find(children, path[0], &TemplateTree::key);
  if (kind != Kind::kObject || found == children.end()) return std::nullopt;
  if (path.size() > 1) return found->extract(path.subspan(1));
  TemplateTree taken = std::move(*found);
  children.erase(found);
  return taken;
}

Result<std::string> TemplateTree::render_json(const Variables& variables) const {
  if (kind == Kind::kLiteral) return literal;
  if (kind == Kind::kTemplate) return text.render_json(variables);
  std::vector<std::string> parts;
  parts.reserve(children.size());
  for (const TemplateTree& child : children) {
    parts.push_back((kind == Kind::kObject ? json_string(child.key) + ":" : "") +
                    TRY(child.render_json(variables)));
  }
  return kind == Kind::kObject ? "{" + join(parts, ",") + "}" : "[" + join(parts, ",") + "]";
}

Result<std::string> TemplateTree::render_form(const Variables& variables) const {
  std::vector<std::string> pairs;
  for (const TemplateTree& child : children) {
    const std::string array = "[" + TRY(child.render_json(variables)) + "]";
    pairs.push_back(percent_encode(child.key) + "=" +
                    percent_encode(TRY(decode::pick(array, std::array{decode::Path{"0"}}))[0].text));
  }
  return join(pairs, "&");
}

std::string TemplateTree::outline() const {
  std::string outline = key + "(" + literal + text.source().source;
  for (const TemplateTree& child : children) outline += child.outline();
  return outline + ")";
}

void TemplateTree::collect_templates(std::vector<const Template*>& templates) const {
  if (kind == Kind::kTemplate) templates.push_back(&text);
  for (const TemplateTree& child : children) child.collect_templates(templates);
}

}  // namespace tarn
