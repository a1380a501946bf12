#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>
#include "config/template_tree.h"

namespace tarn::command {

// The secrets in a tap's config, which it may repeat in its catalog and its state. Those are stored with the
// name of the setting in their place, and are given back to the tap as it wrote them.
class ConfigSecrets {
 public:
  static Result<ConfigSecrets> of(const TemplateTree& config,
                                  const std::map<std::string, Template>& environment,
                                  const Variables& variables);

  // Each changes only the strings of JSON text that are values.
  std::string hide(std::string_view json) const;
  std::string restore(std::string_view json) const;

 private:
  Status add(const std::string& name, const Template& text, const Variables& variables);
  Status add(const std::string& name, const TemplateTree& tree, const Variables& variables);

  std::vector<std::pair<std::string, std::string>> secrets_;  // labels and values, each before its parts
};

}  // namespace tarn::command
