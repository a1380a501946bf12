#pragma once

// Undoes what parquet_column.h does for a top-level column.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "datafile/key_index_format.h"

namespace tarn::iceberg {

class PageDecoder {
 public:
  // `width` is that of a stored value: 0 for byte arrays and booleans.
  PageDecoder(std::size_t width, bool is_boolean, bool is_optional)
      : width_(width), is_boolean_(is_boolean), is_optional_(is_optional) {}

  // A dictionary serves the pages that follow. Of any other page, the first `entries` are decoded.
  Status decode(const key_index::Page& page, std::string_view body, std::size_t entries);

  // The plain bytes of an entry of the last page, with a byte for a boolean. Those of a null have no data().
  std::string_view operator[](std::size_t entry) const { return values_[entry]; }

 private:
  bool decode_entries(bool has_indexes, std::string_view bytes, std::size_t entries);
  bool split_plain(std::string_view bytes, std::size_t count, std::vector<std::string_view>& values) const;

  const std::size_t width_;
  const bool is_boolean_;
  const bool is_optional_;
  std::string page_bytes_, dictionary_bytes_;
  std::vector<std::string_view> values_, dictionary_;
  std::vector<std::uint32_t> levels_, indexes_;
};

}  // namespace tarn::iceberg
