#pragma once

// The key `source.http.paginate`.

#include <string>
#include "source/http/request_file.h"
#include "source/http/settings.h"

namespace tarn::crawl {

// From the keys `param` and `in` of `node`. It goes into a body of `request` that is a mapping, unless
// `params` has it or `in` says otherwise.
Result<Parameter> read_parameter(const YamlNode& node, const YamlNode& request,
                                 const std::string& usual_name = "");

Result<Step> read_step(const YamlNode& node);

// `request` is the one whose answers are the pages.
Result<Paging> read_paging(const YamlNode& node, const YamlNode& request, const RequestReader& reader,
                           decode::Format format);

Status check_first_page_only(const YamlNode& node, const HttpSettings& http);

}  // namespace tarn::crawl
