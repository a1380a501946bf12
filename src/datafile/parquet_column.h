#pragma once

// Encodes one leaf column as Parquet pages. libparquet frames them and writes the footer, but its own
// encoders, which take a value or a level at a time, would cost more than parsing the JSON does.
//
// Only plain and dictionary encodings are used. Iceberg's vectorized reader for Spark long knew no others.

#include <parquet/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "datafile/key_index_format.h"
#include "datafile/parquet_levels.h"

namespace parquet {
class ColumnChunkMetaDataBuilder;
class PageWriter;
}  // namespace parquet

namespace tarn::iceberg {

// Holds the compressed pages of one row group at a time. Errors are libparquet's exceptions.
class ColumnEncoder {
 public:
  virtual ~ColumnEncoder() = default;

  // The column must outlive the encoder. A dictionary is given up once it takes `dictionary_memory`. With
  // `page_rows`, which is for a top-level column, a page ends after each so many rows of the file.
  static std::unique_ptr<ColumnEncoder> make(const parquet::ColumnDescriptor& column,
                                             std::size_t dictionary_memory, std::size_t page_rows = 0);

  // Whole rows. A page ends only between calls, so they should be few.
  virtual void add(const Leaf& leaf) = 0;
  // For a string column at the top.
  virtual void add_constant(std::string_view value, std::size_t rows) = 0;

  // Told of a page that has just been written, but for its offset and size, and of its header's size.
  using PageObserver = std::function<void(key_index::Page, std::int64_t)>;

  // Writes what was added since the last call as a column chunk, and returns its size before compression.
  virtual std::int64_t write_chunk(parquet::PageWriter& pages, parquet::ColumnChunkMetaDataBuilder& footer,
                                   const PageObserver& on_page) = 0;

  // Over all chunks.
  virtual std::int64_t nan_count() const = 0;
};

}  // namespace tarn::iceberg
