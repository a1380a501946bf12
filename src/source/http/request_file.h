#pragma once

#include <optional>
#include <string>
#include <vector>
#include "config/yaml_node.h"
#include "source/http/request_template.h"

namespace tarn::crawl {

// Reads requests and their parts, with the variables that they may use.
struct RequestReader {
  bool has_schedule = false;
  std::vector<std::string> variables;  // besides the slot
  std::vector<std::string> outside;    // those of them whose values are somebody else's data

  RequestReader with_outside(const std::string& variable) const;

  Result<Template> text(const YamlNode& node, bool is_header = false) const;
  Result<Template> url(const YamlNode& node) const;

  // From the keys `url`, `method`, `params`, `headers` and `body`; or from a URL alone. If it `may_be_link`,
  // the URL may be one variable, whose value is a link that a server has given.
  Result<RequestTemplate> request(const YamlNode& node, bool may_be_link = false) const;
};

// The keys of a request, and these.
std::vector<std::string> with_request_keys(std::vector<std::string> keys);

// A path, or {header: NAME}. None if the key is absent.
Result<std::optional<Place>> read_place(const YamlNode& node);

}  // namespace tarn::crawl
