#include "decode/widening.h"

#include "base/numbers.h"
#include "decode/leaves.h"

namespace tarn::decode {
namespace {

using iceberg::Type;
using iceberg::TypeKind;

// Best first. None if the type holds the shape's values, or has no wider one that does.
std::vector<Type> wider_types(const Type& type, const Shape& shape) {
  const Type text{TypeKind::kString};
  const Type whole = Type::decimal(kMaxDecimalPrecision, 0);
  const bool has_large = shape.has(Shape::kBeyondDouble | Shape::kBeyondLong);
  if (type.kind == TypeKind::kLong && shape.has(Shape::kNotLong)) {
    if (has_large) return {text};
    return {Type{TypeKind::kDouble}, text};
  }
  if (type.kind == TypeKind::kLong && shape.has(Shape::kBeyondLong)) return {whole};
  if (type.kind == TypeKind::kDouble && has_large) return {text};
  if (type == whole && shape.has(Shape::kNotLong)) return {text};
  if (type.kind == TypeKind::kDate && shape.has(Shape::kLocalTime)) return {{TypeKind::kTimestamp}};
  return {};
}

}  // namespace

Result<std::vector<int>> widen_types(Layout& layout, const Shapes& shapes, const MayWiden& may_widen) {
  std::vector<int> widened;
  TRY(for_each_leaf(layout, shapes, [&](const Leaf& leaf) -> Status {
    if (leaf.binding.origin != Origin::kStored || (leaf.binding.is_key && leaf.shape.has(Shape::kMayMerge)))
      return {};
    for (const Type& wider : wider_types(leaf.field.type, leaf.shape)) {
      if (!TRY(may_widen(leaf.field, wider))) continue;
      leaf.field.type = wider;
      widened.push_back(leaf.field.id);
      break;
    }
    return {};
  }));
  return widened;
}

}  // namespace tarn::decode
