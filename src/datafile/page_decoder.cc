#include "datafile/page_decoder.h"

#include <arrow/util/compression.h>

#include <algorithm>
#include <cstring>

#include "storage/arrow_status.h"

namespace tarn::iceberg {
namespace {

// Takes from `bytes` as many as the four at its start say.
bool take_sized(std::string_view& bytes, std::string_view& taken) {
  std::uint32_t size = 0;
  if (bytes.size() < sizeof size) return false;
  std::memcpy(&size, bytes.begin(), sizeof size);
  if (bytes.size() - sizeof size < size) return false;
  taken = bytes.substr(sizeof size, size);
  bytes.remove_prefix(sizeof size + size);
  return true;
}

// Up to 32 bits, from a bit's place on. Those past the end are zeros.
std::uint32_t bits_at(std::string_view bytes, std::size_t bit, unsigned width) {
  std::uint64_t word = 0;
  if (const std::size_t left = bytes.size() - bit / 8; left >= sizeof word) {
    std::memcpy(&word, bytes.begin() + bit / 8, sizeof word);
  } else {
    std::memcpy(&word, bytes.begin() + bit / 8, left);
  }
  return static_cast<std::uint32_t>((word >> (bit % 8)) & ((std::uint64_t{1} << width) - 1));
}

// The first `count` numbers of Parquet's mix of repeated and bit-packed runs.
bool decode_runs(std::string_view bytes, unsigned width, std::size_t count,
                 std::vector<std::uint32_t>& numbers) {
  if (width > 32) return false;
  numbers.resize(count);
  for (std::size_t done = 0; done < count;) {
    std::size_t header = 0;
    for (unsigned shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      if (bytes.empty() || shift > 28) return false;
      byte = static_cast<std::uint8_t>(bytes[0]);
      header |= std::size_t{byte & 0x7f} << shift;
      bytes.remove_prefix(1);
    }
    const bool is_packed = header % 2 == 1;
    const std::size_t size = is_packed ? header / 2 * width : (width + 7) / 8;
    const std::size_t length = std::min(is_packed ? header / 2 * 8 : header / 2, count - done);
    if (bytes.size() < size) return false;
    if (is_packed) {
      for (std::size_t i = 0; i < length; ++i) numbers[done + i] = bits_at(bytes, i * width, width);
    } else {
      std::ranges::fill(std::span(numbers).subspan(done, length), bits_at(bytes, 0, width));
    }
    bytes.remove_prefix(size);
    done += length;
  }
  return true;
}

Status decompress_page(std::string_view body, std::size_t raw_size, std::string& bytes) {
  static const auto codec = arrow::util::Codec::Create(arrow::Compression::ZSTD).ValueOrDie();
  bytes.resize(raw_size);
  const std::int64_t size =
      TRY_ARROW(codec->Decompress(std::ssize(body), reinterpret_cast<const std::uint8_t*>(body.begin()),
                                  std::ssize(bytes), reinterpret_cast<std::uint8_t*>(bytes.data())));
  return size == std::ssize(bytes) ? Status() : fail("a page is cut short");
}

}  // namespace

Status PageDecoder::decode(const key_index::Page& page, std::string_view body, std::size_t entries) {
  using Kind = key_index::Page::Kind;
  const bool is_dictionary = page.kind == Kind::kDictionary;
  TRY(decompress_page(body, page.raw_size, is_dictionary ? dictionary_bytes_ : page_bytes_));
  const bool is_sound = is_dictionary ? split_plain(dictionary_bytes_, page.entries, dictionary_)
                                      : decode_entries(page.kind == Kind::kIndexes, page_bytes_, entries);
  return is_sound ? Status() : fail("a page contradicts its key index");
}

bool PageDecoder::decode_entries(bool has_indexes, std::string_view bytes, std::size_t entries) {
  std::size_t count = entries;
  if (is_optional_) {
    std::string_view runs;
    if (!take_sized(bytes, runs) || !decode_runs(runs, 1, entries, levels_)) return false;
    count = std::ranges::count(levels_, 1U);
  }
  if (has_indexes) {
    if (bytes.empty() || !decode_runs(bytes.substr(1), static_cast<std::uint8_t>(bytes[0]), count, indexes_))
      return false;
    if (count > 0 && std::ranges::max(indexes_) >= dictionary_.size()) return false;
    values_.resize(count);
    std::ranges::transform(indexes_, values_.begin(),
                           [&](std::uint32_t index) { return dictionary_[index]; });
  } else if (!split_plain(bytes, count, values_)) {
    return false;
  }
  // Makes room for the nulls, from the end.
  values_.resize(entries);
  for (std::size_t entry = entries; entry > count;) {
    --entry;
    values_[entry] = levels_[entry] == 1 ? values_[--count] : std::string_view();
  }
  return true;
}

bool PageDecoder::split_plain(std::string_view bytes, std::size_t count,
                              std::vector<std::string_view>& values) const {
  if (count > bytes.size() * 8 || count * width_ > bytes.size()) return false;
  values.resize(count);
  if (is_boolean_) {
    constexpr std::string_view kFalseAndTrue("\0\1", 2);
    for (std::size_t i = 0; i < count; ++i) values[i] = kFalseAndTrue.substr(bits_at(bytes, i, 1), 1);
  } else if (width_ > 0) {
    for (std::size_t i = 0; i < count; ++i) values[i] = {bytes.begin() + i * width_, width_};
  } else {
    return std::ranges::all_of(values, [&](std::string_view& value) { return take_sized(bytes, value); });
  }
  return true;
}

}  // namespace tarn::iceberg
