#pragma once

#include <memory>
#include <string>
#include <vector>
#include "source/source.h"

namespace tarn {

// What a source last said of its streams. It is in the warehouse, so that every process of a lake can read
// the file's pipelines with no request to the source.
struct DiscoveryRecord {
  std::string source;  // a checksum of the keys that it was asked with
  Timestamp time;
  std::shared_ptr<const Discovery> streams;
  std::vector<std::string> gone;  // streams that have runs, and that it no longer names

  static std::string uri(const std::string& warehouse, const std::string& file) {
    return fmt::format("{}/raw/{}/_streams.json", warehouse, file);
  }

  static Result<DiscoveryRecord> parse(std::string_view text);
  std::string text() const;

  // With those that are gone.
  std::vector<std::string> names() const;
};

}  // namespace tarn
