#include "source/database/row_builder.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "base/numbers.h"
#include "base/text.h"
#include "base/time.h"

namespace tarn::database {
namespace {

using iceberg::TypeKind;

// Also NaN and Infinity.
template <typename T>
std::optional<T> parse_whole(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

std::optional<std::uint8_t> parse_truth(std::string_view text) {
  if (text == "t" || text == "1" || text == "true") return 1;
  if (text == "f" || text == "0" || text == "false") return 0;
  return std::nullopt;
}

bool is_valid_text(std::string_view text) {
  constexpr std::size_t kShort = 32;
  if (text.size() > kShort) return simdjson::validate_utf8(text);
  unsigned char all = 0;
  for (const unsigned char c : text) all |= c;
  return all < 0x80 || simdjson::validate_utf8(text);
}

}  // namespace

bool store_text(const iceberg::Type& type, std::string_view text, decode::Column& column, std::size_t index) {
  const auto store = [&](const auto& value) { return value && (column.set(index, *value), true); };
  switch (type.kind) {
    case TypeKind::kBoolean: return store(parse_truth(text));
    case TypeKind::kInt: return store(parse_whole<std::int32_t>(text));
    case TypeKind::kLong: return store(parse_whole<std::int64_t>(text));
    case TypeKind::kFloat: return store(parse_whole<float>(text));
    case TypeKind::kDouble: return store(parse_whole<double>(text));
    case TypeKind::kDecimal:
      return type.precision <= iceberg::kMaxShortDecimalPrecision
                 ? store(parse_short_decimal(text, type.precision, type.scale))
                 : store(parse_decimal(text, type.precision, type.scale));
    case TypeKind::kDate: {
      const auto day = parse_date_time(text);
      return day && !day->has_time &&
             store(std::optional(static_cast<std::int32_t>(day->micros / kMicrosPerDay)));
    }
    case TypeKind::kTime: return store(parse_time_of_day(text));
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz: {
      const auto time = parse_date_time(text);
      return time && !time->below_micros && (type.kind == TypeKind::kTimestampTz || !time->has_offset) &&
             store(std::optional(time->micros));
    }
    case TypeKind::kUuid: {
      std::string bytes;
      if (!from_hex(replace_all(std::string(text), "-", ""), bytes) || std::ssize(bytes) != type.length)
        return false;
      return column.set_fixed(index, bytes), true;
    }
    case TypeKind::kString: return is_valid_text(text) && (column.set_bytes(index, text), true);
    case TypeKind::kBinary: return column.set_bytes(index, text), true;
    default: return false;
  }
}

RowBuilder::RowBuilder(std::vector<iceberg::Field> fields, Sink sink)
    : fields_(std::move(fields)), sink_(std::move(sink)) {
  fields_.push_back({.name = kUnfitColumn});
  for (const iceberg::Field& field : fields_) columns_.emplace_back(field.type);
}

void RowBuilder::put_unfit(std::size_t index, std::string_view text) {
  columns_[index].resize(row_);
  has_had_unfit_ = true;
  unfit_ += unfit_.empty() ? '{' : ',';
  append_json_string(unfit_, fields_[index].name);
  unfit_ += ':';
  append_json_string(unfit_, is_valid_text(text) ? std::string(text) : "\\x" + to_hex(text));
}

void RowBuilder::store_unfit() { columns_.back().set_bytes(row_, std::exchange(unfit_, "") + '}'); }

Status RowBuilder::put_columns(arrow::ArrayVector columns) {
  TRY(flush());
  const std::int64_t rows = columns[0]->length();
  if (rows == 0) return {};
  columns.push_back(arrow::MakeArray(columns_.back().finish(rows, arrow::utf8())));
  return sink_(arrow::RecordBatch::Make(iceberg::to_arrow(fields_), rows, std::move(columns)));
}

Status RowBuilder::flush() {
  if (row_ == 0) return {};
  held_bytes_ = 0;
  const std::vector all(std::from_range,
                        std::views::transform(columns_, [](decode::Column& one) { return &one; }));
  return sink_(decode::finish_batch(fields_, all, std::exchange(row_, 0)));
}

}  // namespace tarn::database
