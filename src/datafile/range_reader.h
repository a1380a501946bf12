#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "storage/object_store.h"

namespace tarn::iceberg {

struct ByteRange {
  std::int64_t offset = 0;
  std::int64_t size = 0;
};

// Reads scattered parts of a table's file, those that are near each other in one request. It is thread-safe.
class RangeReader {
 public:
  static Result<RangeReader> open(ObjectStore& store, const std::string& uri);

  const std::string& uri() const { return uri_; }
  // The ranges are ascending and apart. `take` gets each one's index, and its bytes until it returns.
  Status read(std::span<const ByteRange> ranges,
              const std::function<Status(std::size_t, std::string_view)>& take) const;

 private:
  std::string uri_;
  std::shared_ptr<InputFile> file_;
};

}  // namespace tarn::iceberg
