#include "iceberg/schema.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/numbers.h"
#include "base/text.h"

namespace tarn::iceberg {
namespace {

// In the order of TypeKind.
const std::vector<std::string>& type_names() {
  static const std::vector<std::string> names{
      "boolean", "int",    "long",         "float",          "double",  "decimal",
      "date",    "time",   "timestamp",    "timestamptz",    "string",  "uuid",
      "fixed",   "binary", "timestamp_ns", "timestamptz_ns", "unknown", "",
      "struct",  "list",   "map"};
  return names;
}

const std::vector<std::string>& writable_type_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all = type_names();
    all.erase(all.begin() + std::to_underlying(TypeKind::kTimestampNs),
              all.begin() + std::to_underlying(TypeKind::kStruct));
    return all;
  }();
  return names;
}

class TypeParser {
 public:
  explicit TypeParser(std::string_view text) : whole_(text), rest_(text) {}

  Result<Type> parse() {
    Type parsed = TRY(type(0));
    if (!trim(rest_).empty()) return expected("nothing more");
    return parsed;
  }

 private:
  static constexpr int kMaxDepth = 32;
  static constexpr int kMaxFixedLength = 1 << 20;

  Result<Type> type(int depth) {
    if (depth > kMaxDepth) return expected("less nesting");
    const std::string name = ascii_lower(word());
    if (!std::ranges::contains(writable_type_names(), name)) {
      return fail(ErrorKind::kUsage, "`{}` is not an Iceberg type{}", excerpt(name),
                  suggestion(name, writable_type_names()));
    }
    const auto found = std::ranges::find(type_names(), name);
    switch (const auto kind = static_cast<TypeKind>(found - type_names().begin())) {
      case TypeKind::kUuid: return Type{.kind = kind, .length = 16};
      case TypeKind::kDecimal: return decimal();
      case TypeKind::kFixed: return fixed();
      case TypeKind::kStruct: return members(depth);
      case TypeKind::kList: return list(depth);
      case TypeKind::kMap: return map(depth);
      default: return Type{kind};
    }
  }

  Result<Type> decimal() {
    const int precision = take('(') ? number() : 0;
    const int scale = take(',') ? number() : -1;
    if (!take(')') || precision < 1 || precision > kMaxDecimalPrecision || scale < 0 || scale > precision) {
      return expected("decimal(P,S) with P from 1 to 38 and S at most P; inside { } put it in quotes");
    }
    return Type::decimal(precision, scale);
  }

  Result<Type> fixed() {
    const int length = take('[') ? number() : 0;
    if (!take(']') || length < 1) return expected("fixed[LENGTH]");
    return Type{.kind = TypeKind::kFixed, .length = length};
  }

  Result<Type> members(int depth) {
    std::vector<Field> fields;
    std::set<std::string> names;
    for (bool more = take('<'); more; more = take(',')) {
      const std::string name(word());
      if (name.empty() || !take(':') || !names.insert(name).second) {
        return expected("a new member, as in name: TYPE");
      }
      fields.push_back({.name = name, .type = TRY(type(depth + 1))});
    }
    if (fields.empty() || !take('>')) return expected("struct<name: TYPE, ...>");
    return Type::struct_of(std::move(fields));
  }

  Result<Type> list(int depth) {
    if (!take('<')) return expected("list<TYPE>");
    Type element = TRY(type(depth + 1));
    if (!take('>')) return expected("list<TYPE>");
    return Type::list_of(std::move(element));
  }

  Result<Type> map(int depth) {
    if (!take('<')) return expected("map<KEY, VALUE>");
    Type key = TRY(type(depth + 1));
    if (key.is_nested() || !take(',')) return expected("map<KEY, VALUE> with a primitive KEY");
    Type value = TRY(type(depth + 1));
    if (!take('>')) return expected("map<KEY, VALUE>");
    return Type::map_of(std::move(key), std::move(value));
  }

  std::string_view word() {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of("<>()[],:"));
    rest_.remove_prefix(taken.size());
    return trim(taken);
  }

  // -1 if there is none.
  int number() {
    const std::int64_t value = parse_integer(word()).value_or(-1);
    return value >= 0 && value <= kMaxFixedLength ? static_cast<int>(value) : -1;
  }

  bool take(char wanted) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::unexpected<Error> expected(std::string_view what) const {
    return fail(ErrorKind::kUsage, "cannot read the type `{}`: expected {}", excerpt(whole_), what);
  }

  std::string_view whole_;
  std::string_view rest_;
};

const Field* find_at_any_depth(const std::vector<Field>& fields, int id) {
  for (const Field& field : fields) {
    if (const Field* found = field.id == id ? &field : find_at_any_depth(field.type.fields, id)) return found;
  }
  return nullptr;
}

const Field* find_by_path(const std::vector<Field>& fields, std::string_view path) {
  if (const Field* whole = find_field(fields, path)) return whole;
  const std::size_t dot = path.find('.');
  const Field* parent = find_field(fields, path.substr(0, dot));
  if (!parent || parent->type.kind != TypeKind::kStruct) return nullptr;
  return find_by_path(parent->type.fields, path.substr(dot + 1));
}

bool find_positions(const std::vector<Field>& fields, int id, std::vector<int>& path) {
  path.push_back(0);
  for (const Field& field : fields) {
    if (field.id == id) return true;
    if (field.type.kind == TypeKind::kStruct && find_positions(field.type.fields, id, path)) return true;
    ++path.back();
  }
  path.pop_back();
  return false;
}

int highest_id(const std::vector<Field>& fields) {
  int highest = 0;
  for (const Field& field : fields) highest = std::max({highest, field.id, highest_id(field.type.fields)});
  return highest;
}

}  // namespace

Type Type::decimal(int precision, int scale) { return {TypeKind::kDecimal, precision, scale}; }

Type Type::struct_of(std::vector<Field> members) {
  return {.kind = TypeKind::kStruct, .fields = std::move(members)};
}

Type Type::list_of(Type element) {
  return {.kind = TypeKind::kList, .fields = {{.name = "element", .type = std::move(element)}}};
}

Type Type::map_of(Type key, Type value) {
  return {.kind = TypeKind::kMap,
          .fields = {{.name = "key", .type = std::move(key), .required = true},
                     {.name = "value", .type = std::move(value)}}};
}

Result<Type> Type::parse(std::string_view text) { return TypeParser(text).parse(); }

std::string Type::text() const {
  const std::string& word = kind == TypeKind::kUnreadable ? name : type_names()[std::to_underlying(kind)];
  if (kind == TypeKind::kDecimal) return fmt::format("{}({}, {})", word, precision, scale);
  if (kind == TypeKind::kFixed) return fmt::format("{}[{}]", word, length);
  if (!is_nested()) return word;
  std::vector<std::string> parts;
  parts.reserve(fields.size());
  for (const Field& field : fields) {
    parts.push_back((kind == TypeKind::kStruct ? field.name + ": " : "") + field.type.text());
  }
  return fmt::format("{}<{}>", word, join(parts, ", "));
}

bool Type::promotes_to(const Type& wider) const {
  if (kind == TypeKind::kInt && wider.kind == TypeKind::kLong) return true;
  if (kind == TypeKind::kFloat && wider.kind == TypeKind::kDouble) return true;
  return kind == wider.kind && scale == wider.scale && length == wider.length && precision <= wider.precision;
}

bool Type::operator==(const Type& other) const = default;

const Field* Schema::find(int field_id) const { return find_at_any_depth(fields, field_id); }

const Field* Schema::find(std::string_view name) const { return find_by_path(fields, name); }

std::vector<int> Schema::path_to(int field_id) const {
  std::vector<int> path;
  find_positions(fields, field_id, path);
  return path;
}

std::string Schema::name_of(int field_id) const {
  std::vector<std::string> names;
  const std::vector<Field>* level = &fields;
  for (const int position : path_to(field_id)) {
    names.push_back((*level)[position].name);
    level = &(*level)[position].type.fields;
  }
  return join(names, ".");
}

std::vector<std::string> Schema::names() const {
  std::vector<std::string> all(fields.size());
  std::ranges::transform(fields, all.begin(), &Field::name);
  return all;
}

int Schema::highest_field_id() const { return highest_id(fields); }

const Field* find_field(const std::vector<Field>& fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &Field::name);
  return found == fields.end() ? nullptr : &*found;
}

int assign_field_ids(std::vector<Field>& fields, int last_id) {
  for (Field& field : fields) {
    if (field.id == 0) field.id = ++last_id;
  }
  for (Field& field : fields) last_id = assign_field_ids(field.type.fields, last_id);
  return last_id;
}

int decimal_bytes(int precision) {
  return static_cast<int>(std::ceil((precision * std::log2(10.0) + 1) / 8));
}

}  // namespace tarn::iceberg
