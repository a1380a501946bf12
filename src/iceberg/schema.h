#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace tarn::iceberg {

enum class TypeKind : std::uint8_t {
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kDecimal,
  kDate,
  kTime,
  kTimestamp,
  kTimestampTz,
  kString,
  kUuid,
  kFixed,
  kBinary,
  // These four are of format 3. They are only read, and Type::parse() knows none of them.
  kTimestampNs,
  kTimestampTzNs,
  kUnknown,     // always null
  kUnreadable,  // such as variant
  kStruct,
  kList,
  kMap,
};

struct Field;

struct Type {
  TypeKind kind = TypeKind::kString;
  int precision = 0;          // of a decimal
  int scale = 0;              // of a decimal
  int length = 0;             // in bytes, of a fixed or a uuid
  std::vector<Field> fields;  // a struct's members; a list's `element`; a map's `key` and `value`
  std::string name;           // of an unreadable type

  static Type decimal(int precision, int scale);
  static Type struct_of(std::vector<Field> members);
  static Type list_of(Type element);
  static Type map_of(Type key, Type value);

  // Iceberg's primitive names, and list<T>, map<K, V> and struct<name: T, ...>. Errors are kUsage.
  static Result<Type> parse(std::string_view text);
  std::string text() const;

  bool is_nested() const { return kind >= TypeKind::kStruct; }
  bool is_floating() const { return kind == TypeKind::kFloat || kind == TypeKind::kDouble; }
  bool is_timestamp() const { return kind == TypeKind::kTimestamp || kind == TypeKind::kTimestampTz; }
  bool is_timestamp_ns() const { return kind == TypeKind::kTimestampNs || kind == TypeKind::kTimestampTzNs; }
  // Whether files written with this primitive type can be read as `wider`, by Iceberg's rules.
  bool promotes_to(const Type& wider) const;

  bool operator==(const Type& other) const;
};

struct Field {
  int id = 0;  // 0 until one is assigned
  std::string name;
  Type type;
  bool required = false;
  std::string doc;
  std::string initial_default;  // as JSON, the value in files that lack the field; empty for null

  bool operator==(const Field&) const = default;
};

struct Schema {
  int id = 0;
  std::vector<Field> fields;
  std::vector<int> identifier_field_ids;

  // At any depth.
  const Field* find(int field_id) const;
  // A column, or a dotted path through structs.
  const Field* find(std::string_view name) const;
  // Positions from the top down to a field reached through structs alone; empty if there is none.
  std::vector<int> path_to(int field_id) const;
  std::string name_of(int field_id) const;
  std::vector<std::string> names() const;
  int highest_field_id() const;

  bool operator==(const Schema&) const = default;
};

const Field* find_field(const std::vector<Field>& fields, std::string_view name);

// Numbers each field that has no id yet, a struct's own fields before their children. Returns the last id
// used.
int assign_field_ids(std::vector<Field>& fields, int last_id);

// The fewest bytes that hold every decimal of this precision.
int decimal_bytes(int precision);

}  // namespace tarn::iceberg
