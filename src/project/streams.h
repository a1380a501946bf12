#pragma once

// The key `streams` of a pipeline file.

#include <string>
#include <vector>
#include "config/yaml_node.h"

namespace tarn {

bool is_stream_name(std::string_view name);

// Whether the file stands for streams, which it lists or its source names.
bool has_streams(const YamlNode& file);
bool has_discovered_streams(const YamlNode& file);
// Whether the file is also a pipeline itself, which crawls those streams.
bool has_leader(const YamlNode& file);

// In the file's order. Where the source names the streams, `discovered` are those names; if it has not been
// asked yet, the result has only those that the file spells out.
Result<std::vector<std::string>> stream_names(const YamlNode& file,
                                              const std::vector<std::string>& discovered = {});

// The file's keys with the stream's own merged over them, and with {{ stream }} filled in.
Result<YamlNode> stream_keys(const YamlNode& file, const std::string& name);

// The file's keys that say how its source is asked for its streams.
YamlNode discovery_keys(const YamlNode& file);

}  // namespace tarn
