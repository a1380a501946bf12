#pragma once

// The sum of a CRC-32 of each row's text. The server can work out the same sum, and so show that rows are as
// they were without sending them. Where the two disagree on a text, the rows are only read again.

#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "source/database/connection.h"

namespace tarn::database::mysql {

class RowSum {
 public:
  static std::string sql(std::span<const Column> columns);

  void add(std::string_view value) {
    if (row_.size() <= size_ + value.size()) [[unlikely]]
      row_.resize(2 * (size_ + value.size() + 1));
    std::memcpy(row_.data() + size_, value.data(), value.size());
    size_ += value.size();
    row_[size_++] = '\xff';
  }
  void add_null() { add("\xfe"); }

  // Returns the size of the row.
  std::size_t end_row();

  std::string text() const { return std::to_string(sum_); }

 private:
  std::vector<char> row_;
  std::size_t size_ = 0;
  std::uint64_t sum_ = 0;
};

}  // namespace tarn::database::mysql
