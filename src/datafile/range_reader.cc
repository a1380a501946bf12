#include "datafile/range_reader.h"

#include "iceberg/damage.h"
#include "storage/local_store.h"

namespace tarn::iceberg {
namespace {

// The bytes that cost as much to read as one more request does.
constexpr std::int64_t kLocalGap = 4 << 10;
constexpr std::int64_t kRemoteGap = 1 << 20;
constexpr std::int64_t kMaxRequestBytes = 8 << 20;

}  // namespace

Result<RangeReader> RangeReader::open(ObjectStore& store, const std::string& uri) {
  RangeReader reader;
  reader.uri_ = uri;
  reader.file_ = TRY(open_table_file(store, uri));
  return reader;
}

Status RangeReader::read(std::span<const ByteRange> ranges,
                         const std::function<Status(std::size_t, std::string_view)>& take) const {
  std::int64_t reached = 0;
  for (const auto [offset, size] : ranges) {
    if (offset < reached || size < 0 || size > file_->size() - offset) {
      return damaged(uri_, "its key index names bytes that it does not have");
    }
    reached = offset + size;
  }
  const std::int64_t gap = local_path(uri_) ? kLocalGap : kRemoteGap;
  std::string buffer;
  for (std::size_t first = 0, next = 0; first < ranges.size(); first = next) {
    const std::int64_t start = ranges[first].offset;
    std::int64_t end = start;
    for (; next < ranges.size() && ranges[next].offset - end <= gap && end - start < kMaxRequestBytes;
         ++next) {
      end = ranges[next].offset + ranges[next].size;
    }
    if (std::ssize(buffer) < end - start) buffer.resize(end - start);
    if (end > start) TRY(file_->read_at(start, std::span(buffer).first(end - start)));
    for (std::size_t i = first; i < next; ++i) {
      TRY(take(i, std::string_view(buffer).substr(ranges[i].offset - start, ranges[i].size)));
    }
  }
  return {};
}

}  // namespace tarn::iceberg
