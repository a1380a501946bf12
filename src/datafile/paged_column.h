#pragma once

#include <span>
#include <vector>

#include "datafile/arrow_types.h"
#include "datafile/key_index_format.h"
#include "datafile/range_reader.h"

namespace tarn::iceberg {

// A primitive top-level column of a file that Tarn wrote, of which single rows are read by a list of its
// pages. The pages' headers, which no checksum covers, are never looked at.
class PagedColumn {
 public:
  // `width` is that of a stored value: 0 for byte arrays and booleans.
  PagedColumn(Type type, std::size_t width, bool is_optional, const std::vector<key_index::Page>& pages);

  std::int64_t row_count() const { return row_count_; }
  // `rows` are ascending, and below row_count(). The array is of the type that to_arrow gives.
  Result<std::shared_ptr<arrow::Array>> read(const RangeReader& file,
                                             std::span<const std::int64_t> rows) const;

 private:
  struct DataPage : key_index::Page {
    std::int64_t first_row;
    std::size_t dictionaries_before;
  };

  Type type_;
  std::size_t width_;
  bool is_optional_;
  std::vector<DataPage> pages_;
  std::vector<key_index::Page> dictionaries_;
  std::int64_t row_count_ = 0;
};

}  // namespace tarn::iceberg
