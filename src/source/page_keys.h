#pragma once

// The keys under `source` that the kinds with pages share.

#include "source/source.h"
#include "storage/compression.h"

namespace tarn {

// From `format`, `records` and `csv`. A missing `format` means `usual`, if there is one.
Result<decode::Reading> read_page_format(const SourceFile& file,
                                         std::optional<decode::Format> usual = decode::Format::kJson);

// Of raw pages, from `compression`.
Result<Compression> read_compression(const SourceFile& file);

// For SourceKind::keys, where pages may have any format.
std::vector<std::string> with_format_keys(std::vector<std::string> keys);

}  // namespace tarn
