#pragma once

// Checks a Parquet file before DuckDB reads it, since DuckDB looks at none of Parquet's checksums.
//
// Those cover only the bodies of pages. So Tarn writes two more between the last page and the footer, where
// no reader looks: one of all that is before, and one of the footer. A file without them is held to the
// checksums of its pages, if it has any, and to what its footer and its manifest say of each other.

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/hash.h"
#include "iceberg/manifest.h"

namespace parquet {
class FileMetaData;
class ParquetFileReader;
}  // namespace parquet

namespace tarn::iceberg {

// In the footer of each file that Tarn writes.
constexpr auto kWriterVersionKey = "tarn.version";

// What goes after the pages, whose checksum is `body`, and before `footer`, which is the rest of the file.
std::string checksum_block(const Checksum& body, std::string_view footer);

// The ids of the top-level columns that a query reads. None stands for every byte of a file, as is right for
// rows that will be written again: new checksums would hide their damage for good.
using CheckedColumns = std::optional<std::set<int>>;

// Errors are as in iceberg/damage.h.
class ParquetFile {
 public:
  // Reads and checks the footer.
  static Result<ParquetFile> open(ObjectStore& store, const std::string& uri);
  // The same, for a file that the table's manifests list.
  static Result<ParquetFile> open(ObjectStore& store, const TableMetadata& table, const DataFile& listed);

  const std::string& uri() const { return uri_; }
  const parquet::FileMetaData& footer() const { return *footer_; }
  Status check_pages(const CheckedColumns& columns = std::nullopt) const;
  Status check_row_count(const DataFile& listed) const;
  // The result is in this object or in `buffer`.
  Result<std::string_view> read(std::int64_t offset, std::int64_t size, std::string& buffer) const;

  // It must not outlive this, and fetches nothing that has been read. It throws as libparquet does.
  std::unique_ptr<parquet::ParquetFileReader> reader() const;

 private:
  class Bytes;

  ParquetFile() = default;

  Status read_footer();
  Status compare_with(const TableMetadata& table, const DataFile& listed) const;
  Status check_body() const;
  Status check_chunk(int group, int column, bool decompresses) const;
  bool is_by_tarn() const;

  std::string uri_;
  std::unique_ptr<InputFile> file_;
  std::string tail_;  // the file's last bytes, which are all of a small one
  std::shared_ptr<parquet::FileMetaData> footer_;
  std::int64_t body_size_ = 0;
  std::string body_checksum_;  // empty if it has none
};

}  // namespace tarn::iceberg
