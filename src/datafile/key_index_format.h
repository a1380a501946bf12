#pragma once

// The key index, which a large file of a table with a key has between its row groups, where no other reader
// looks. It tells in which zones of rows a key may be, and where each column's pages are. docs/merging.md
// describes it. The structs are stored as they are.

#include <bit>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/hash.h"

namespace tarn::iceberg::key_index {

static_assert(std::endian::native == std::endian::little);

// In the footer: JSON that names the sections.
constexpr auto kFooterKey = "tarn.key-index";
constexpr int kVersion = 1;

// A smaller file is as quickly read whole.
constexpr std::int64_t kMinRows = 8192;
constexpr std::int64_t kZoneRows = 1024;
// Each so many rows are indexed on their own, which bounds a writer's memory.
constexpr int kZoneBits = 11;
constexpr std::int64_t kSegmentRows = kZoneRows << kZoneBits;

struct ZoneBounds {
  std::int64_t least, greatest;
};

// A segment's buckets stand just before their directory, which has one of these for each.
struct Bucket {
  std::uint32_t end;  // in entries, from the first bucket's start
  std::uint32_t checksum;
};

inline std::size_t bucket_of(std::uint64_t hash, std::size_t buckets) { return (hash >> 32) * buckets >> 32; }
// A bucket's entry is this, and in the low bits the zone within the segment.
inline std::uint32_t tag_of(std::uint64_t hash) { return static_cast<std::uint32_t>(hash) << kZoneBits; }
constexpr std::uint32_t kZoneMask = (1U << kZoneBits) - 1;

// A column's section lists its pages in the file's order.
struct Page {
  enum class Kind : std::uint32_t { kPlain, kIndexes, kDictionary };  // NOLINT(performance-enum-size)

  std::int64_t offset;  // of its body, which is one zstd frame with a checksum
  std::uint32_t size;
  std::uint32_t raw_size;
  std::uint32_t entries;
  Kind kind;
};
static_assert(sizeof(Page) == 24);

inline std::uint64_t checksum_of(std::string_view bytes) {
  return static_cast<std::uint64_t>(fingerprint(bytes));
}

template <typename T>
std::string_view bytes_of(std::span<const T> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

}  // namespace tarn::iceberg::key_index
