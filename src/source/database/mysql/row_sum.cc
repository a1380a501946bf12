#include "source/database/mysql/row_sum.h"

#include <array>
#include <bit>

#include "source/database/mysql/types.h"

namespace tarn::database::mysql {
namespace {

// [n][byte] is the CRC of that byte with n zeros after it, so that eight bytes take one step.
constexpr auto kCrcTables = [] {
  std::array<std::array<std::uint32_t, 256>, 8> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0xedb88320U;
      table[byte] = crc;
    }
  }
  return tables;
}();

std::uint32_t row_crc(const char* at, const char* end) {
  static_assert(std::endian::native == std::endian::little);
  std::uint32_t crc = ~0U;
  for (; end - at >= 8; at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, at, sizeof word);
    word ^= std::exchange(crc, 0);
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) crc ^= kCrcTables[i][word >> (56 - 8 * i) & 0xff];
  }
  for (; at < end; ++at) crc = crc >> 8 ^ kCrcTables[0][(crc ^ static_cast<unsigned char>(*at)) & 0xff];
  return ~crc;
}

}  // namespace

std::string RowSum::sql(std::span<const Column> columns) {
  std::string values;
  for (const Column& column : columns) {
    std::string value = exact_value(column);
    if (form_of(column) == Form::kText || form_of(column) == Form::kLabel)
      value = fmt::format("CONVERT({} USING utf8mb4)", value);
    values += fmt::format("IFNULL(CAST({} AS BINARY), X'FE'), X'FF', ", value);
  }
  // A row over max_allowed_packet gives a null, and so a lower sum.
  return fmt::format("IFNULL(SUM(CRC32(CONCAT({}X''))), 0)", values);
}

std::size_t RowSum::end_row() {
  sum_ += row_crc(row_.data(), row_.data() + size_);
  return std::exchange(size_, 0);
}

}  // namespace tarn::database::mysql
