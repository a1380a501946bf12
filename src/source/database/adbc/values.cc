#include "source/database/adbc/values.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include "base/numbers.h"
#include "base/text.h"
#include "base/time.h"
#include "decode/arrow_json.h"
#include "decode/arrow_schema.h"

namespace tarn::database::adbc {
namespace {

using decode::as;
using iceberg::Type;
using iceberg::TypeKind;
using Id = arrow::Type;

// Of text and of binary.
std::optional<std::string_view> bytes_at(const arrow::Array& array, std::int64_t row) {
  switch (array.type_id()) {
    case Id::STRING:
    case Id::BINARY: return as<arrow::BinaryArray>(array).GetView(row);
    case Id::LARGE_STRING:
    case Id::LARGE_BINARY: return as<arrow::LargeBinaryArray>(array).GetView(row);
    case Id::STRING_VIEW:
    case Id::BINARY_VIEW: return as<arrow::BinaryViewArray>(array).GetView(row);
    case Id::FIXED_SIZE_BINARY: return as<arrow::FixedSizeBinaryArray>(array).GetView(row);
    default: return std::nullopt;
  }
}

std::string text_at(const arrow::Array& array, std::int64_t row) {
  if (const auto bytes = bytes_at(array, row)) return std::string(*bytes);
  if (array.type_id() != Id::INTERVAL_MONTH_DAY_NANO) return decode::to_text(array, row);
  const auto [months, days, nanos] = as<arrow::MonthDayNanoIntervalArray>(array).Value(row);
  std::string seconds = format_decimal(nanos, 9);
  seconds.erase(seconds.find_last_not_of('0') + 1);
  if (seconds.ends_with('.')) seconds.pop_back();
  return fmt::format("P{}M{}DT{}S", months, days, seconds);
}

std::optional<std::int64_t> micros_at(const arrow::Array& array, std::int64_t row) {
  constexpr std::array<std::int64_t, 4> kNanosPerTick{1'000'000'000, 1'000'000, 1000, 1};
  const std::int64_t ticks = as<arrow::TimestampArray>(array).Value(row);
  const auto unit = as<arrow::TimestampType>(*array.type()).unit();
  std::int64_t micros = ticks / 1000;
  const bool is_exact = unit == arrow::TimeUnit::NANO
                            ? ticks % 1000 == 0
                            : !__builtin_mul_overflow(ticks, kNanosPerTick[unit] / 1000, &micros);
  return is_exact && in_calendar_range(micros) ? std::optional(micros) : std::nullopt;
}

bool store(const Type& type, const arrow::Array& array, std::int64_t row, decode::Column& column,
           std::size_t index);

// Of a list, or of a map, whose entries have a key and a value.
template <typename List>
bool store_entries(const Type& type, const List& list, std::int64_t row, decode::Column& column,
                   std::size_t index) {
  const bool is_map = list.type_id() == Id::MAP;
  if (type.kind != (is_map ? TypeKind::kMap : TypeKind::kList)) return false;
  const std::size_t first = column.begin_entries(index);
  const std::int64_t count = list.value_length(row);
  for (int part = 0; part < std::ssize(type.fields); ++part) {
    const arrow::Array& values =
        is_map ? *as<arrow::StructArray>(*list.values()).field(part) : *list.values();
    for (std::int64_t i = 0; i < count; ++i) {
      if (!store(type.fields[part].type, values, list.value_offset(row) + i, column.child(part), first + i))
        return false;
    }
    column.child(part).resize(first + count);
  }
  column.end_entries(first + count);
  return true;
}

bool store_nested(const Type& type, const arrow::Array& array, std::int64_t row, decode::Column& column,
                  std::size_t index) {
  switch (array.type_id()) {
    case Id::MAP:
    case Id::LIST: return store_entries(type, as<arrow::ListArray>(array), row, column, index);
    case Id::LARGE_LIST: return store_entries(type, as<arrow::LargeListArray>(array), row, column, index);
    case Id::FIXED_SIZE_LIST:
      return store_entries(type, as<arrow::FixedSizeListArray>(array), row, column, index);
    case Id::STRUCT: break;
    default: return false;
  }
  if (type.kind != TypeKind::kStruct || array.num_fields() != std::ssize(type.fields)) return false;
  column.set_struct(index);
  for (int i = 0; i < array.num_fields(); ++i) {
    if (!store(type.fields[i].type, *as<arrow::StructArray>(array).field(i), row, column.child(i), index))
      return false;
  }
  return true;
}

// The common types go as they are, and the rest by their text, which loses no digit.
bool store(const Type& type, const arrow::Array& array, std::int64_t row, decode::Column& column,
           std::size_t index) {
  if (array.IsNull(row)) return true;
  const auto set = [&](auto value) { return column.set(index, value), true; };
  const auto is = [&](Id::type id, TypeKind kind) { return array.type_id() == id && type.kind == kind; };
  if (is(Id::INT64, TypeKind::kLong)) return set(as<arrow::Int64Array>(array).Value(row));
  if (is(Id::INT32, TypeKind::kInt)) return set(as<arrow::Int32Array>(array).Value(row));
  if (is(Id::INT16, TypeKind::kInt)) return set(std::int32_t{as<arrow::Int16Array>(array).Value(row)});
  if (is(Id::DOUBLE, TypeKind::kDouble)) return set(as<arrow::DoubleArray>(array).Value(row));
  if (is(Id::FLOAT, TypeKind::kFloat)) return set(as<arrow::FloatArray>(array).Value(row));
  if (is(Id::BOOL, TypeKind::kBoolean))
    return set(static_cast<std::uint8_t>(as<arrow::BooleanArray>(array).Value(row)));
  if (is(Id::DATE32, TypeKind::kDate)) {
    const std::int32_t days = as<arrow::Date32Array>(array).Value(row);
    return std::abs(std::int64_t{days}) < 10'000'000 && in_calendar_range(days * kMicrosPerDay) && set(days);
  }
  if (array.type_id() == Id::TIMESTAMP && type.is_timestamp()) {
    const auto micros = micros_at(array, row);
    return micros && set(*micros);
  }
  if (const auto bytes = bytes_at(array, row)) {
    if (type.kind != TypeKind::kFixed) return store_text(type, *bytes, column, index);
    return std::ssize(*bytes) == type.length && (column.set_fixed(index, *bytes), true);
  }
  if (array.type_id() == Id::DICTIONARY) {
    const auto& coded = as<arrow::DictionaryArray>(array);
    return store(type, *coded.dictionary(), coded.GetValueIndex(row), column, index);
  }
  if (array.type_id() == Id::EXTENSION && !decode::is_uuid(*array.type()))
    return store(type, *as<arrow::ExtensionArray>(array).storage(), row, column, index);
  if (type.is_nested()) return store_nested(type, array, row, column, index);
  return type.kind != TypeKind::kBinary && store_text(type, text_at(array, row), column, index);
}

}  // namespace

Column column_of(const std::shared_ptr<arrow::Field>& field) {
  // What has no type of its own in a table is kept as text.
  const auto mapped = decode::columns_of(arrow::Schema({field}));
  return {field->name(), field->type()->ToString(), mapped ? mapped->at(0).type.value_or(Type()) : Type()};
}

Status put_rows(const arrow::RecordBatch& batch, RowBuilder& rows) {
  const arrow::ArrayVector& columns = batch.columns();
  const std::int64_t row_bytes =
      arrow::util::TotalBufferSize(batch) / std::max<std::int64_t>(batch.num_rows(), 1);
  for (std::int64_t row = 0; row < batch.num_rows(); ++row) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (!store(rows.fields()[i].type, *columns[i], row, rows.column(i), rows.row()))
        rows.put_unfit(i, text_at(*columns[i], row));
    }
    TRY(rows.end_row(row_bytes));
  }
  return {};
}

}  // namespace tarn::database::adbc
