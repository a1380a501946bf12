#pragma once

#include <string>
#include <variant>
#include <vector>
#include "config/template_tree.h"

namespace tarn::crawl {

using decode::Path;

struct NamedTemplate {
  std::string name;
  Template value;
};

// A request, as a pipeline file gives it.
struct RequestTemplate {
  std::string method = "GET";
  Template url;
  std::vector<NamedTemplate> parameters;
  std::vector<NamedTemplate> headers;
  std::variant<std::monostate, Template, TemplateTree> body;

  std::vector<const Template*> own_templates() const;
};

// Where a response has a value: in a header, if that is named, or else in its body.
struct Place {
  Path path;
  std::string header;

  bool is_in_body() const { return header.empty(); }
  std::string text() const { return is_in_body() ? decode::to_text(path) : header; }
};

}  // namespace tarn::crawl
