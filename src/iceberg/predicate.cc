#include "iceberg/predicate.h"

#include <algorithm>
#include <functional>
#include <limits>

namespace tarn::iceberg {
namespace {

using Op = Predicate::Op;

// What is known of one field's values. A null bound is unknown.
struct Values {
  Literal lower;
  Literal upper;
  bool may_be_null = true;
  bool may_be_nan = false;
  bool only_null = false;
};

// Iceberg's Java library orders UUIDs as signed numbers and others as bytes, and bounds do not say who wrote
// them. Only equal ones mean the same to both.
Values with_sound_bounds(Values values, const Type& type) {
  if (type.kind == TypeKind::kUuid && values.lower != values.upper) values.lower = values.upper = Literal();
  return values;
}

bool evaluate(const Predicate& predicate, const std::function<Values(int)>& values_of) {
  const auto holds = [&](const Predicate& operand) { return evaluate(operand, values_of); };
  if (predicate.op == Op::kAnd) return std::ranges::all_of(predicate.operands, holds);
  if (predicate.op == Op::kOr) return std::ranges::any_of(predicate.operands, holds);

  if (predicate.of_partition) return true;  // on_partitions() has dealt with it
  const Values values = values_of(predicate.field_id);
  if (predicate.op == Op::kIsNull) return values.may_be_null;
  if (values.only_null) return false;
  const Literal& value = predicate.value;
  if (predicate.op == Op::kNotNull || is_nan(value)) return true;

  const auto known = [&](const Literal& bound) { return bound.index() == value.index() && !is_nan(bound); };
  const bool reaches_down = !known(values.lower) || values.lower <= value;
  const bool reaches_up = !known(values.upper) || values.upper >= value;
  // SQL engines put NaN above every number, and bounds leave it out.
  switch (predicate.op) {
    case Op::kLess: return reaches_down && values.lower != value;
    case Op::kAtMost: return reaches_down;
    case Op::kGreater: return values.may_be_nan || (reaches_up && values.upper != value);
    case Op::kAtLeast: return values.may_be_nan || reaches_up;
    default: return reaches_down && reaches_up;
  }
}

Predicate project(const Predicate& predicate, const PartitionField& field, const Type& source) {
  const Transform& transform = field.transform;
  if (transform.tells_nothing()) return {};
  Predicate projected{predicate.op, field.field_id, predicate.value};
  if (transform.kind == Transform::Kind::kIdentity || predicate.op == Op::kIsNull ||
      predicate.op == Op::kNotNull) {
    return projected;
  }
  if (predicate.op != Op::kEqual && !transform.keeps_order()) return {};

  // A transform merges neighbours, so a strict comparison loosens. Stepping first keeps `time < midnight`
  // out of the day that starts then.
  if (predicate.op == Op::kLess || predicate.op == Op::kGreater) {
    projected.op = predicate.op == Op::kLess ? Op::kAtMost : Op::kAtLeast;
    auto* integer = std::get_if<std::int64_t>(&projected.value);
    if (integer && transform.is_temporal() &&
        (source.is_timestamp_ns() ? *integer > std::numeric_limits<std::int64_t>::min() &&
                                        *integer < std::numeric_limits<std::int64_t>::max()
                                  : in_calendar_range(*integer))) {
      *integer += predicate.op == Op::kLess ? -1 : 1;
    }
  }
  const Literal original = projected.value;
  projected.value = transform.apply(original, source);
  if (transform.kind != Transform::Kind::kTruncate || predicate.op == Op::kEqual) return projected;
  // Truncating an integer near its type's least value wraps around to the top, out of order.
  if (!std::holds_alternative<std::int64_t>(original)) return projected;
  if (projected.value > original) return {};
  const std::int64_t top = source.kind == TypeKind::kInt ? std::numeric_limits<std::int32_t>::max()
                                                         : std::numeric_limits<std::int64_t>::max();
  return Predicate::any_of({projected, {Op::kGreater, field.field_id, top - transform.width}});
}

std::size_t position_of(int field_id, const BoundSpec& bound) {
  return std::ranges::find(bound.spec.fields, field_id, &PartitionField::field_id) -
         bound.spec.fields.begin();
}

template <typename T>
const T* find(const PerColumn<T>& values, int field_id) {
  const auto found = values.find(field_id);
  return found == values.end() ? nullptr : &found->second;
}

}  // namespace

Predicate Predicate::on_partitions(const BoundSpec& spec) const {
  Predicate projected{.op = op == Op::kOr ? Op::kOr : Op::kAnd};
  for (const Predicate& operand : operands) projected.operands.push_back(operand.on_partitions(spec));
  for (std::size_t i = 0; i < spec.source_types.size(); ++i) {
    const PartitionField& field = spec.spec.fields[i];
    if (of_partition && field.field_id == field_id) projected.operands.push_back({op, field_id, value});
    if (!of_partition && field.source_id == field_id) {
      projected.operands.push_back(project(*this, field, spec.source_types[i]));
    }
  }
  return projected;
}

bool Predicate::may_match(const Manifest& manifest, const BoundSpec& spec) const {
  if (!manifest.partitions || manifest.partitions->size() != spec.result_types.size()) return true;
  return evaluate(*this, [&](int id) {
    const std::size_t position = position_of(id, spec);
    const PartitionSummary& summary = (*manifest.partitions)[position];
    const Type& type = spec.result_types[position];
    const auto bound = [&](const auto& bytes) { return bytes ? from_bytes(*bytes, type) : Literal(); };
    const bool may_be_nan = type.is_floating() && summary.contains_nan != false;
    return with_sound_bounds({bound(summary.lower_bound), bound(summary.upper_bound), summary.contains_null,
                              may_be_nan, summary.contains_null && !summary.lower_bound && !may_be_nan},
                             type);
  });
}

bool Predicate::may_match(const Partition& partition, const BoundSpec& spec) const {
  return evaluate(*this, [&](int id) {
    const Literal& only = partition[position_of(id, spec)];
    return Values{only, only, is_null(only), is_nan(only), is_null(only)};
  });
}

bool Predicate::may_match(const DataFile& file, const Schema& schema) const {
  return evaluate(*this, [&](int id) {
    const Field* field = schema.find(id);
    if (!field) return Values{};
    const auto bound = [&](const std::string* bytes) {
      return bytes ? from_bytes(*bytes, field->type) : Literal();
    };
    const std::int64_t* nulls = find(file.null_counts, id);
    const std::int64_t* nans = find(file.nan_counts, id);
    const std::int64_t* all = find(file.value_counts, id);
    return with_sound_bounds(
        {bound(find(file.lower_bounds, id)), bound(find(file.upper_bounds, id)), !nulls || *nulls > 0,
         field->type.is_floating() && (!nans || *nans > 0), nulls && all && *nulls == *all},
        field->type);
  });
}

}  // namespace tarn::iceberg
