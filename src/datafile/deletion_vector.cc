#include "datafile/deletion_vector.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/text.h"
#include "iceberg/damage.h"

namespace tarn::iceberg {
namespace {

std::uint32_t crc32_of(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) table[byte] = table[byte] >> 1 ^ (table[byte] & 1) * 0xedb88320U;
    }
    return table;
  }();
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) crc = crc >> 8 ^ kTable[(crc ^ byte) & 0xff];
  return ~crc;
}

template <typename Number>
Number number_at(std::string_view bytes, std::size_t index) {
  Number number = 0;
  std::memcpy(&number, bytes.data() + index * sizeof number, sizeof number);
  return number;
}

// Roaring's portable format: 32-bit bitmaps by the high half of a position, each of containers by the next 16
// bits.
class RoaringReader {
 public:
  RoaringReader(std::string_view bytes, PositionSet& deleted) : rest_(bytes), deleted_(deleted) {}

  Result<std::int64_t> read() {
    for (auto bitmaps = TRY(number<std::uint64_t>()); bitmaps > 0; --bitmaps) {
      const auto key = TRY(number<std::int32_t>());
      if (key < 0) return fail("has a negative position");
      TRY(read_bitmap(std::int64_t{key} << 32));
    }
    if (!rest_.empty()) return fail("has bytes after its bitmap");
    return count_;
  }

 private:
  static constexpr std::size_t kContainerSize = 1 << 16;

  Status read_bitmap(std::int64_t base) {
    constexpr std::uint32_t kPlainCookie = 12346;
    constexpr std::uint32_t kRunsCookie = 12347;
    constexpr std::size_t kFewestWithOffsets = 4;
    constexpr std::size_t kMaxInArray = 4096;
    const auto cookie = TRY(number<std::uint32_t>());
    const bool has_runs = (cookie & 0xffff) == kRunsCookie;
    if (!has_runs && cookie != kPlainCookie) return fail("is not a Roaring bitmap");
    const std::size_t containers = has_runs ? (cookie >> 16) + 1 : TRY(number<std::uint32_t>());
    const std::string_view run_flags = TRY(take(has_runs ? (containers + 7) / 8 : 0));
    const std::string_view headers = TRY(take(containers * 4));
    if (!has_runs || containers >= kFewestWithOffsets) TRY(take(containers * 4));

    for (std::size_t i = 0; i < containers; ++i) {
      const std::int64_t start = base | std::int64_t{number_at<std::uint16_t>(headers, 2 * i)} << 16;
      const std::size_t size = number_at<std::uint16_t>(headers, 2 * i + 1) + 1;
      if (start <= last_start_) return fail("is out of order");
      last_start_ = start;
      positions_.clear();
      const bool is_runs = has_runs && (number_at<std::uint8_t>(run_flags, i / 8) >> i % 8 & 1) != 0;
      TRY(is_runs ? read_runs(start) : size <= kMaxInArray ? read_array(start, size) : read_bits(start));
      if (positions_.size() != size) return fail("contradicts its own counts");
      deleted_.add(positions_);
      count_ += std::ssize(positions_);
    }
    return {};
  }

  Status read_array(std::int64_t start, std::size_t size) {
    const std::string_view values = TRY(take(size * 2));
    for (std::size_t i = 0; i < size; ++i) positions_.push_back(start + number_at<std::uint16_t>(values, i));
    if (std::ranges::adjacent_find(positions_, std::greater_equal()) != positions_.end()) {
      return fail("is out of order");
    }
    return {};
  }

  Status read_bits(std::int64_t start) {
    const std::string_view words = TRY(take(kContainerSize / 8));
    for (std::size_t i = 0; i < kContainerSize / 64; ++i, start += 64) {
      for (auto word = number_at<std::uint64_t>(words, i); word != 0; word &= word - 1) {
        positions_.push_back(start + std::countr_zero(word));
      }
    }
    return {};
  }

  Status read_runs(std::int64_t start) {
    const std::size_t count = TRY(number<std::uint16_t>());
    const std::string_view runs = TRY(take(count * 4));
    for (std::size_t i = 0, end = 0; i < count; ++i) {
      const std::size_t first = number_at<std::uint16_t>(runs, 2 * i);
      if (first < end) return fail("is out of order");
      end = first + number_at<std::uint16_t>(runs, 2 * i + 1) + 1;
      if (end > kContainerSize) return fail("has a run that is too long");
      for (std::size_t low = first; low < end; ++low) positions_.push_back(start + static_cast<int>(low));
    }
    return {};
  }

  Result<std::string_view> take(std::size_t size) {
    if (size > rest_.size()) return fail("is cut short");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <typename Number>
  Result<Number> number() {
    return number_at<Number>(TRY(take(sizeof(Number))), 0);
  }

  std::string_view rest_;
  PositionSet& deleted_;
  std::vector<std::int64_t> positions_;  // of one container
  std::int64_t last_start_ = -1;
  std::int64_t count_ = 0;
};

}  // namespace

bool is_deletion_vector(const DataFile& file) {
  return file.content == FileContent::kPositionDeletes && ascii_lower(file.format) == "puffin";
}

Result<std::int64_t> decode_roaring(std::string_view bitmap, PositionSet& deleted) {
  return RoaringReader(bitmap, deleted).read();
}

Result<std::int64_t> decode_deletion_vector(std::string_view blob, PositionSet& deleted) {
  constexpr std::string_view kMagic = "\xd1\xd3\x39\x64";
  constexpr std::size_t kFieldSize = 4;  // of the length before, and of the checksum after
  const auto field = [&](std::size_t offset) {
    return std::byteswap(number_at<std::uint32_t>(blob.substr(offset), 0));
  };
  if (blob.size() < 2 * kFieldSize || field(0) != blob.size() - 2 * kFieldSize) {
    return fail("has the wrong length");
  }
  const std::string_view body = blob.substr(kFieldSize, field(0));
  if (!body.starts_with(kMagic)) return fail("does not start as one does");
  if (crc32_of(body) != field(kFieldSize + body.size())) return fail("has the wrong checksum");
  return decode_roaring(body.substr(kMagic.size()), deleted);
}

Status read_deletion_vector(ObjectStore& store, const DataFile& file, PositionSet& deleted) {
  const std::int64_t offset = file.content_offset.value_or(-1);
  const std::int64_t size = file.content_size.value_or(-1);
  if (offset < 0 || size < 0 || !file.referenced_data_file) {
    return fail("cannot read {}: its manifest does not say where a deletion vector is, or of which file",
                file.path);
  }
  if (file.key_metadata) return fail("cannot read {}: it is encrypted", file.path);
  const auto input = TRY(open_table_file(store, file.path));
  if (size > input->size() - offset) return damaged(file.path, "it is cut short");
  std::string blob(size, '\0');
  TRY(input->read_at(offset, blob));
  const auto count = decode_deletion_vector(blob, deleted);
  if (count == file.record_count) return {};
  return damaged(file.path, fmt::format("the deletion vector at byte {} {}", offset,
                                        count ? fmt::format("has {} rows, and its manifest says {}", *count,
                                                            file.record_count)
                                              : count.error().message));
}

}  // namespace tarn::iceberg
