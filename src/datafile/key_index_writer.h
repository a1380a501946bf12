#pragma once

#include <arrow/io/type_fwd.h>

#include <map>
#include <optional>

#include "base/json.h"
#include "datafile/key_index_format.h"
#include "datafile/parquet_writer.h"

namespace tarn::iceberg {

// The columns that kKeyProperty names. None if the table has no key that can be indexed.
std::vector<Field> indexed_key(const TableMetadata& table);

// Builds one file's key index, and writes it between the row groups.
class KeyIndexWriter {
 public:
  // `key` is from indexed_key(). The other arguments must outlive the writer.
  KeyIndexWriter(std::vector<Field> key, const Schema& schema, const Constants& constants,
                 arrow::io::OutputStream& sink);

  // How many rows the pages of a primitive top-level column should have.
  std::size_t page_rows(int field_id) const;

  // The file's next rows. No row group may be half written.
  Status add_rows(const arrow::RecordBatch& batch);
  void add_page(int field_id, const key_index::Page& page) { pages_[field_id].push_back(page); }

  // The value of key_index::kFooterKey. None for a file that is too small.
  Result<std::optional<std::string>> finish(std::string_view path);

 private:
  void add_to_segment(const arrow::RecordBatch& batch);
  Status end_segment();
  Result<Json> write_buckets();
  Result<Json> write_section(std::string_view bytes);

  const std::vector<Field> key_;
  const Constants& constants_;
  arrow::io::OutputStream& sink_;
  std::map<int, int> batch_columns_;  // by field id
  std::int64_t rows_ = 0;
  Json segments_ = Json::array();
  std::map<int, std::vector<key_index::Page>> pages_;

  // The segment being filled. It has bounds while its first key column has only integers.
  std::vector<std::uint64_t> hashes_;
  std::vector<key_index::ZoneBounds> bounds_;
  bool has_bounds_ = true;
};

}  // namespace tarn::iceberg
