#include "datafile/arrow_types.h"

#include <arrow/array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <cstring>

#include "storage/arrow_status.h"

namespace tarn::iceberg {
namespace {

std::shared_ptr<arrow::Field> to_arrow(const Field& field) {
  return arrow::field(field.name, iceberg::to_arrow(field.type), !field.required);
}

arrow::FieldVector arrow_fields(const std::vector<Field>& fields) {
  arrow::FieldVector converted;
  for (const Field& field : fields) converted.push_back(to_arrow(field));
  return converted;
}

using Data = std::shared_ptr<arrow::ArrayData>;

Result<Data> conform(const Data& data, const std::shared_ptr<arrow::DataType>& type) {
  Data copy = data->Copy();
  if (copy->type->id() == arrow::Type::EXTENSION) {
    copy->type = static_cast<const arrow::ExtensionType&>(*copy->type).storage_type();
  }
  if (copy->type->id() != type->id() || type->id() == arrow::Type::DECIMAL128) {
    return TRY_ARROW(arrow::compute::Cast(copy, type)).array();
  }
  copy->type = type;
  for (int i = 0; i < type->num_fields(); ++i) {
    copy->child_data[i] = TRY(conform(copy->child_data[i], type->field(i)->type()));
  }
  return copy;
}

}  // namespace

std::shared_ptr<arrow::DataType> to_arrow(const Type& type) {
  switch (type.kind) {
    case TypeKind::kBoolean: return arrow::boolean();
    case TypeKind::kInt: return arrow::int32();
    case TypeKind::kLong: return arrow::int64();
    case TypeKind::kFloat: return arrow::float32();
    case TypeKind::kDouble: return arrow::float64();
    case TypeKind::kDecimal:
      return type.precision <= kMaxShortDecimalPrecision ? arrow::decimal64(type.precision, type.scale)
                                                         : arrow::decimal128(type.precision, type.scale);
    case TypeKind::kDate: return arrow::date32();
    case TypeKind::kTime: return arrow::time64(arrow::TimeUnit::MICRO);
    case TypeKind::kTimestamp: return arrow::timestamp(arrow::TimeUnit::MICRO);
    case TypeKind::kTimestampTz: return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    case TypeKind::kTimestampNs: return arrow::timestamp(arrow::TimeUnit::NANO);
    case TypeKind::kTimestampTzNs: return arrow::timestamp(arrow::TimeUnit::NANO, "UTC");
    case TypeKind::kUnknown:
    case TypeKind::kUnreadable: return arrow::null();
    case TypeKind::kString: return arrow::utf8();
    case TypeKind::kUuid:
    case TypeKind::kFixed: return arrow::fixed_size_binary(type.length);
    case TypeKind::kBinary: return arrow::binary();
    case TypeKind::kStruct: return arrow::struct_(arrow_fields(type.fields));
    case TypeKind::kList: return arrow::list(to_arrow(type.fields[0]));
    case TypeKind::kMap:
      return std::make_shared<arrow::MapType>(to_arrow(type.fields[0]), to_arrow(type.fields[1]));
  }
  std::unreachable();
}

std::shared_ptr<arrow::Schema> to_arrow(const std::vector<Field>& fields) {
  return arrow::schema(arrow_fields(fields));
}

Result<std::shared_ptr<arrow::Array>> column_at(const arrow::RecordBatch& batch, std::span<const int> path) {
  std::shared_ptr<arrow::Array> column = batch.column(path[0]);
  for (const int position : path.subspan(1)) {
    column = TRY_ARROW(static_cast<const arrow::StructArray&>(*column).GetFlattenedField(position));
  }
  return column;
}

Literal value_at(const arrow::Array& array, std::int64_t row, const Type& type) {
  if (array.IsNull(row)) return {};
  const arrow::ArrayData& data = *array.data();
  switch (type.kind) {
    case TypeKind::kBoolean: return static_cast<const arrow::BooleanArray&>(array).Value(row);
    case TypeKind::kInt:
    case TypeKind::kDate: return std::int64_t{data.GetValues<std::int32_t>(1)[row]};
    case TypeKind::kFloat: return double{data.GetValues<float>(1)[row]};
    case TypeKind::kDouble: return data.GetValues<double>(1)[row];
    case TypeKind::kDecimal: {
      if (type.precision <= kMaxShortDecimalPrecision) return Int128{data.GetValues<std::int64_t>(1)[row]};
      Int128 unscaled = 0;
      std::memcpy(&unscaled, static_cast<const arrow::FixedSizeBinaryArray&>(array).GetValue(row),
                  sizeof unscaled);
      return unscaled;
    }
    case TypeKind::kString:
    case TypeKind::kBinary: return static_cast<const arrow::BinaryArray&>(array).GetString(row);
    case TypeKind::kUuid:
    case TypeKind::kFixed: return static_cast<const arrow::FixedSizeBinaryArray&>(array).GetString(row);
    default: return data.GetValues<std::int64_t>(1)[row];
  }
}

Result<Batch> take_rows(const Batch& batch, const std::vector<std::int32_t>& rows) {
  const arrow::Int32Array indexes(std::ssize(rows), arrow::Buffer::Wrap(rows));
  return TRY_ARROW(arrow::compute::Take(arrow::Datum(batch), arrow::Datum(indexes))).record_batch();
}

Result<Batch> conform(const arrow::RecordBatch& batch, const std::vector<Field>& fields) {
  auto schema = to_arrow(fields);
  arrow::ArrayDataVector columns;
  for (int i = 0; i < schema->num_fields(); ++i) {
    columns.push_back(TRY(within(fields[i].name, conform(batch.column_data(i), schema->field(i)->type()))));
  }
  return arrow::RecordBatch::Make(std::move(schema), batch.num_rows(), std::move(columns));
}

}  // namespace tarn::iceberg
