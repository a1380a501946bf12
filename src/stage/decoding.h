#pragma once

#include <span>
#include <vector>

#include "decode/feed.h"
#include "stage/filtered_writer.h"
#include "stage/table_layout.h"

namespace tarn {

// Unless the outcome is kDecoded, there are no files.
struct Decoded {
  decode::Outcome outcome = decode::Outcome::kDecoded;
  decode::Findings findings;
  StagedFiles files;

  void add(WrittenFiles written) {
    files = std::move(written.files);
    findings.rejects.append_range(written.rejects);
  }
};

// The data files that one crawl's records are to become.
struct DecodeTarget {
  const TableLayout& layout;
  const iceberg::TableMetadata& table;  // with the hidden columns
  iceberg::Constants constants;
  std::optional<CrawlFilter> filter;
};

// The threads that this much input is worth.
std::size_t workers_for(std::int64_t bytes);
// On this machine's cores.
Result<Decoded> decode_inputs(ObjectStore& store, const DecodeTarget& target,
                              std::span<const decode::Input> inputs, std::int64_t bytes);

}  // namespace tarn
