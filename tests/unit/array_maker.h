#pragma once

// Random types, and random Arrow arrays of them.

#include <arrow/api.h>

#include <cmath>

#include "datafile/arrow_types.h"
#include "storage/arrow_status.h"
#include "unit/support.h"

namespace tarn::test::arrays {

using namespace iceberg;

inline void check(const arrow::Status& status) { must(from_arrow(status)); }

inline Type random_type(Random& random, int depth) {
  if (depth == 0 || random.one_in(3)) {
    return must(Type::parse(random.pick({"boolean", "int", "long", "float", "double", "decimal(9,2)",
                                         "decimal(18,8)", "decimal(20,0)", "decimal(38,10)", "date", "time",
                                         "timestamptz", "string", "uuid", "fixed[3]", "binary"})));
  }
  Type type = random.pick({Type::list_of(random_type(random, depth - 1)),
                           Type::map_of({TypeKind::kString}, random_type(random, depth - 1)),
                           Type::struct_of({{0, "a", random_type(random, depth - 1)},
                                            {0, "b", random_type(random, depth - 1)}})});
  type.fields.back().required = random.one_in(3);
  return type;
}

// Makes arrays in every form that Arrow allows: sliced at each level, and with values under nulls.
class ArrayMaker {
 public:
  explicit ArrayMaker(Random& random) : random_(random) {}

  std::shared_ptr<arrow::Array> make(const Field& field, std::int64_t length) {
    const std::int64_t skipped = random_.pick({0, 0, 1, 11});
    const auto data =
        field.type.is_nested() ? nested(field.type, skipped + length) : flat(field.type, skipped + length);
    if (const int nulls_in_ten = field.required ? 0 : random_.pick({0, 0, 1, 9, 10})) {
      arrow::TypedBufferBuilder<bool> valid;
      for (std::int64_t i = 0; i < data->length; ++i)
        check(valid.Append(random_.between(1, 10) > nulls_in_ten));
      data->buffers[0] = valid.Finish().ValueOrDie();
      data->null_count = arrow::kUnknownNullCount;
    }
    return arrow::MakeArray(data)->Slice(skipped);
  }

 private:
  std::shared_ptr<arrow::ArrayData> nested(const Type& type, std::int64_t length) {
    auto data = arrow::ArrayData::Make(to_arrow(type), length, {nullptr}, 0);
    arrow::ArrayData* parent = data.get();
    if (type.kind != TypeKind::kStruct) {
      std::vector<std::int32_t> offsets{random_.pick({0, 2})};
      while (std::ssize(offsets) <= length) offsets.push_back(offsets.back() + random_.pick({0, 1, 1, 3}));
      length = offsets.back();
      data->buffers.push_back(arrow::Buffer::FromVector(offsets));
    }
    if (type.kind == TypeKind::kMap) {
      parent = data->child_data
                   .emplace_back(arrow::ArrayData::Make(data->type->field(0)->type(), length, {nullptr}, 0))
                   .get();
    }
    for (const Field& field : type.fields) parent->child_data.push_back(make(field, length)->data());
    return data;
  }

  std::shared_ptr<arrow::ArrayData> flat(const Type& type, std::int64_t length) {
    const auto builder = arrow::MakeBuilder(to_arrow(type)).ValueOrDie();
    const std::int64_t spread = random_.pick({0, 3, 400, 400'000'000});
    const std::size_t run = random_.pick({1, 1, 50});
    for (std::int64_t value = 0; builder->length() < length;) {
      if (random_.one_in(run)) value = random_.between(-spread, spread);
      check(append(*builder, type, value));
    }
    return builder->Finish().ValueOrDie()->data();
  }

  static arrow::Status append(arrow::ArrayBuilder& builder, const Type& type, std::int64_t value) {
    const double fraction =
        value == 1 ? NAN : std::copysign(std::trunc(static_cast<double>(value) / 3) / 4, value);
    switch (type.kind) {
      case TypeKind::kBoolean: return static_cast<arrow::BooleanBuilder&>(builder).Append(value > 0);
      case TypeKind::kFloat:
        return static_cast<arrow::FloatBuilder&>(builder).Append(static_cast<float>(fraction));
      case TypeKind::kDouble: return static_cast<arrow::DoubleBuilder&>(builder).Append(fraction);
      case TypeKind::kDecimal:
        if (type.precision <= kMaxShortDecimalPrecision) {
          return static_cast<arrow::Decimal64Builder&>(builder).Append(arrow::Decimal64(value));
        }
        return static_cast<arrow::Decimal128Builder&>(builder).Append(arrow::Decimal128(value) *
                                                                      100'000'000'000);
      case TypeKind::kString:
      case TypeKind::kBinary:
        return static_cast<arrow::BinaryBuilder&>(builder).Append(
            value == 0 ? "" : fmt::format("{}{}", value < 0 ? "é" : "z", value));
      case TypeKind::kUuid:
      case TypeKind::kFixed:
        return static_cast<arrow::FixedSizeBinaryBuilder&>(builder).Append(to_big_endian(value, type.length));
      default: return builder.AppendScalar(*arrow::MakeScalar(builder.type(), value).ValueOrDie());
    }
  }

  Random& random_;
};

}  // namespace tarn::test::arrays
