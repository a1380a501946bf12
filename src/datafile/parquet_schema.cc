#include "datafile/parquet_schema.h"

#include <parquet/schema.h>

#include "datafile/arrow_types.h"

namespace tarn::iceberg {
namespace {

using parquet::LogicalType;
using parquet::Repetition;
using parquet::schema::GroupNode;
using parquet::schema::NodePtr;
using Physical = parquet::Type;

NodePtr to_node(const Field& field);

parquet::schema::NodeVector to_nodes(const std::vector<Field>& fields) {
  parquet::schema::NodeVector nodes;
  for (const Field& field : fields) nodes.push_back(to_node(field));
  return nodes;
}

NodePtr to_node(const Field& field) {
  const Type& type = field.type;
  const auto repetition = field.required ? Repetition::REQUIRED : Repetition::OPTIONAL;
  const auto leaf = [&](Physical::type physical, const std::shared_ptr<const LogicalType>& logical = nullptr,
                        int length = -1) {
    return parquet::schema::PrimitiveNode::Make(field.name, repetition, logical, physical, length, field.id);
  };
  const auto repeated = [&](const std::string& name, const std::shared_ptr<const LogicalType>& logical) {
    return GroupNode::Make(field.name, repetition,
                           {GroupNode::Make(name, Repetition::REPEATED, to_nodes(type.fields))}, logical,
                           field.id);
  };
  constexpr auto kMicros = LogicalType::TimeUnit::MICROS;
  switch (type.kind) {
    case TypeKind::kBoolean: return leaf(Physical::BOOLEAN);
    case TypeKind::kInt: return leaf(Physical::INT32);
    case TypeKind::kLong: return leaf(Physical::INT64);
    case TypeKind::kFloat: return leaf(Physical::FLOAT);
    case TypeKind::kDouble: return leaf(Physical::DOUBLE);
    case TypeKind::kDecimal: {
      const auto logical = LogicalType::Decimal(type.precision, type.scale);
      if (type.precision <= 9) return leaf(Physical::INT32, logical);
      if (type.precision <= kMaxShortDecimalPrecision) return leaf(Physical::INT64, logical);
      return leaf(Physical::FIXED_LEN_BYTE_ARRAY, logical, decimal_bytes(type.precision));
    }
    case TypeKind::kDate: return leaf(Physical::INT32, LogicalType::Date());
    case TypeKind::kTime: return leaf(Physical::INT64, LogicalType::Time(false, kMicros));
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz:
      return leaf(Physical::INT64, LogicalType::Timestamp(type.kind == TypeKind::kTimestampTz, kMicros));
    case TypeKind::kTimestampNs:
    case TypeKind::kTimestampTzNs:
      return leaf(Physical::INT64, LogicalType::Timestamp(type.kind == TypeKind::kTimestampTzNs,
                                                          LogicalType::TimeUnit::NANOS));
    case TypeKind::kString: return leaf(Physical::BYTE_ARRAY, LogicalType::String());
    case TypeKind::kUuid: return leaf(Physical::FIXED_LEN_BYTE_ARRAY, LogicalType::UUID(), type.length);
    case TypeKind::kFixed: return leaf(Physical::FIXED_LEN_BYTE_ARRAY, nullptr, type.length);
    case TypeKind::kUnknown:  // Tarn writes to no table that has one of these two
    case TypeKind::kUnreadable:
    case TypeKind::kBinary: return leaf(Physical::BYTE_ARRAY);
    case TypeKind::kStruct:
      return GroupNode::Make(field.name, repetition, to_nodes(type.fields), nullptr, field.id);
    case TypeKind::kList: return repeated("list", LogicalType::List());
    case TypeKind::kMap: return repeated("key_value", LogicalType::Map());
  }
  std::unreachable();
}

}  // namespace

std::shared_ptr<GroupNode> to_parquet(const Schema& schema) {
  return std::static_pointer_cast<GroupNode>(
      GroupNode::Make("table", Repetition::REQUIRED, to_nodes(schema.fields)));
}

}  // namespace tarn::iceberg
