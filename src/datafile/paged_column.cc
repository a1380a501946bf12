#include "datafile/paged_column.h"

#include <arrow/array.h>
#include <arrow/buffer_builder.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "datafile/page_decoder.h"
#include "iceberg/damage.h"
#include "storage/arrow_status.h"

namespace tarn::iceberg {
namespace {

using key_index::Page;

// Makes an Arrow array of values as PageDecoder gives them.
class PlainArrayBuilder {
 public:
  explicit PlainArrayBuilder(const Type& type)
      : kind_(type.kind), type_(to_arrow(type)), width_(std::max(type_->byte_width(), 0)) {}

  void add(std::string_view value) {
    const bool is_valid = value.data() != nullptr;
    add_bit(validity_, is_valid);
    if (kind_ == TypeKind::kBoolean) {
      add_bit(bytes_, is_valid && value[0] != 0);
    } else if (width_ == 0) {
      bytes_ += value;
      offsets_.push_back(static_cast<std::int32_t>(bytes_.size()));
    } else if (!is_valid) {
      bytes_.append(width_, '\0');
    } else if (kind_ == TypeKind::kDecimal) {
      // Parquet has a short one as an integer, which may be narrower, and a long one with the high byte
      // first.
      std::string low_first(value);
      if (width_ > sizeof(std::int64_t)) std::ranges::reverse(low_first);
      low_first.resize(width_, static_cast<std::int8_t>(low_first.back()) < 0 ? '\xff' : '\0');
      bytes_ += low_first;
    } else {
      bytes_ += value;
    }
    ++rows_;
  }

  Result<std::shared_ptr<arrow::Array>> finish() {
    if (bytes_.size() > std::numeric_limits<std::int32_t>::max())
      return fail("the rows take more than 2 GiB");
    arrow::BufferVector buffers{arrow::Buffer::FromString(std::move(validity_))};
    if (kind_ != TypeKind::kBoolean && width_ == 0)
      buffers.push_back(arrow::Buffer::FromVector(std::move(offsets_)));
    buffers.push_back(arrow::Buffer::FromString(std::move(bytes_)));
    return arrow::MakeArray(arrow::ArrayData::Make(type_, rows_, std::move(buffers)));
  }

 private:
  void add_bit(std::string& bits, bool bit) const {
    if (rows_ % 8 == 0) bits += '\0';
    bits.back() = static_cast<char>(bits.back() | (int{bit} << (rows_ % 8)));
  }

  const TypeKind kind_;
  const std::shared_ptr<arrow::DataType> type_;
  const std::size_t width_;  // 0 for strings, binaries and booleans
  std::int64_t rows_ = 0;
  std::string validity_, bytes_;
  std::vector<std::int32_t> offsets_{0};
};

}  // namespace

PagedColumn::PagedColumn(Type type, std::size_t width, bool is_optional, const std::vector<Page>& pages)
    : type_(std::move(type)), width_(width), is_optional_(is_optional) {
  for (const Page& page : pages) {
    if (page.kind == Page::Kind::kDictionary) {
      dictionaries_.push_back(page);
    } else {
      pages_.push_back({page, row_count_, dictionaries_.size()});
      row_count_ += page.entries;
    }
  }
}

Result<std::shared_ptr<arrow::Array>> PagedColumn::read(const RangeReader& file,
                                                        std::span<const std::int64_t> rows) const {
  struct Step {
    const Page* page;
    std::int64_t first_row = 0;
    std::span<const std::int64_t> rows;  // none of a dictionary
  };
  std::vector<Step> steps;
  std::vector<ByteRange> ranges;
  const auto add = [&](const Step& step) {
    steps.push_back(step);
    ranges.push_back({step.page->offset, step.page->size});
  };
  for (std::size_t dictionaries = 0; !rows.empty();) {
    const DataPage& page = *std::prev(std::ranges::upper_bound(pages_, rows[0], {}, &DataPage::first_row));
    if (page.kind == Page::Kind::kIndexes && page.dictionaries_before != dictionaries) {
      dictionaries = page.dictionaries_before;
      add({&dictionaries_[dictionaries - 1]});
    }
    const std::size_t count = std::ranges::lower_bound(rows, page.first_row + page.entries) - rows.begin();
    add({&page, page.first_row, rows.first(count)});
    rows = rows.subspan(count);
  }

  PageDecoder decoder(width_, type_.kind == TypeKind::kBoolean, is_optional_);
  PlainArrayBuilder builder(type_);
  TRY(file.read(ranges, [&](std::size_t i, std::string_view body) -> Status {
    const Step& step = steps[i];
    const std::int64_t entries = step.rows.empty() ? 0 : step.rows.back() - step.first_row + 1;
    TRY(or_damaged(file.uri(), decoder.decode(*step.page, body, entries)));
    for (const std::int64_t row : step.rows) builder.add(decoder[row - step.first_row]);
    return {};
  }));
  return builder.finish();
}

}  // namespace tarn::iceberg
