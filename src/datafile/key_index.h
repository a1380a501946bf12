#pragma once

// Finds rows by the key index of a data file. Errors are as in iceberg/damage.h.

#include <map>
#include <optional>
#include <vector>

#include "datafile/paged_column.h"
#include "iceberg/manifest.h"

namespace tarn::iceberg {

// The keys that are looked for.
class SoughtKeys {
 public:
  // The batches have the columns of `key`, which is from indexed_key().
  SoughtKeys(std::vector<Field> key, const std::vector<Batch>& batches);

  const std::vector<Field>& key() const { return key_; }
  const std::vector<std::uint64_t>& hashes() const { return hashes_; }  // ascending
  bool has_hash(std::uint64_t hash) const;
  // In the key's first column, if that has integers.
  bool has_value_between(std::int64_t least, std::int64_t greatest) const;

 private:
  std::vector<Field> key_;
  std::vector<std::uint64_t> hashes_;
  std::vector<bool> filter_;  // by a hash's low bits, which spares most searches
  std::vector<std::int64_t> first_values_;
};

// It is thread-safe.
class KeyIndex {
 public:
  // For reading the key and these `columns` of the table's schema. None if the file has no index by that key,
  // or if one of the columns is nested, or stored in an earlier type.
  static Result<std::optional<KeyIndex>> open(ObjectStore& store, const TableMetadata& table,
                                              const DataFile& file, const std::vector<Field>& key,
                                              const std::vector<Field>& columns);

  std::int64_t zone_count() const;
  // Ascending. Every row with one of the keys is in one of them.
  Result<std::vector<std::int64_t>> find_zones(const SoughtKeys& keys) const;
  // The places of those rows of the zones whose keys have a sought hash.
  Result<std::vector<std::int64_t>> find_rows(const SoughtKeys& keys,
                                              std::span<const std::int64_t> zones) const;
  // `rows` are ascending. A column that the file lacks is null.
  Result<std::shared_ptr<arrow::Array>> read(const Field& column, std::span<const std::int64_t> rows) const;

 private:
  struct Section {
    ByteRange range;
    std::uint64_t checksum = 0;
  };
  struct Segment {
    bool has_bounds = false;
    Section section;
  };

  template <typename T>
  Result<std::vector<T>> read_section(const Section& section) const;
  Status probe_buckets(const Section& directory, const SoughtKeys& keys, std::vector<bool>& zones) const;

  RangeReader file_;
  std::int64_t rows_ = 0;
  std::vector<Segment> segments_;
  std::map<int, PagedColumn> columns_;  // by field id
};

}  // namespace tarn::iceberg
