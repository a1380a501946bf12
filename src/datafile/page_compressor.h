#pragma once

#include <arrow/buffer.h>
#include <arrow/util/compression.h>

#include <memory>
#include <string_view>

namespace tarn::iceberg {

// Level 1, with checksums.
arrow::util::ZstdCodecOptions zstd_options();

// Compresses the pages of one column with zstd.
//
// Most of zstd's time goes to looking for matches, and many columns have few, or only near ones. So now and
// then a sample shows how little searching gives about the usual size. Errors are libparquet's exceptions.
class PageCompressor {
 public:
  // Chooses how to compress the next page, or the next few, by bytes that they hold.
  void look_at(std::string_view bytes);
  std::shared_ptr<arrow::Buffer> compress(std::string_view page) const;

  // The next pages are of another nature.
  void reset() { *this = {}; }

 private:
  arrow::util::Codec* codec_ = nullptr;  // the usual one, if null
  bool is_large_ = false;
  int pages_until_sample_ = 0;
};

}  // namespace tarn::iceberg
