#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "source/source.h"

namespace tarn {

const std::vector<const SourceKind*>& source_kinds();

// Null if there is none of that name.
const SourceKind* find_source_kind(std::string_view name);

// The one that the keys under `source` name, if they all suit it.
Result<const SourceKind*> source_kind_of(const YamlNode& source);

}  // namespace tarn
