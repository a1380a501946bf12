#include "source/database/sqlite/types.h"

#include <sqlite3.h>

#include <algorithm>
#include <cmath>

#include "base/numbers.h"
#include "base/text.h"

namespace tarn::database::sqlite {
namespace {

using iceberg::Type;
using iceberg::TypeKind;
using Class = Value::Class;

Type numeric_type(std::string_view declared) {
  const std::size_t open = declared.find('(');
  if (open == std::string_view::npos) return {TypeKind::kDouble};
  const auto parts = split(declared.substr(open + 1, declared.find(')') - open - 1), ',');
  const std::int64_t precision = parse_integer(trim(parts.at(0))).value_or(0);
  const std::int64_t scale = parts.size() > 1 ? parse_integer(trim(parts[1])).value_or(-1) : 0;
  if (precision < 1 || precision > kMaxDecimalPrecision || scale < 0 || scale > precision)
    return {TypeKind::kDouble};
  return Type::decimal(static_cast<int>(precision), static_cast<int>(scale));
}

// The first four are SQLite's own rules of affinity, in its order.
std::optional<Type> declared_type(std::string_view spelled) {
  const std::string declared = ascii_lower(spelled);
  const auto has = [&](auto... parts) { return (declared.contains(parts) || ...); };
  if (has("int") && !has("point", "interval")) return Type{TypeKind::kLong};
  if (has("char", "clob", "text")) return Type{TypeKind::kString};
  if (has("blob")) return Type{TypeKind::kBinary};
  if (has("real", "floa", "doub")) return Type{TypeKind::kDouble};
  if (has("bool")) return Type{TypeKind::kBoolean};
  if (has("datetime", "timestamp")) return Type{TypeKind::kTimestampTz};
  if (declared == "date") return Type{TypeKind::kDate};
  if (has("numeric", "decimal", "number")) return numeric_type(declared);
  if (has("json", "string")) return Type{TypeKind::kString};
  return std::nullopt;
}

// SQLite's own text of a real can lack digits.
std::string spell(const Value& value) {
  if (value.storage == Class::kInteger) return std::to_string(value.integer);
  if (value.storage != Class::kReal) return std::string(value.bytes);
  if (std::isinf(value.real)) return value.real > 0 ? "Inf" : "-Inf";
  const std::string text = fmt::format("{}", value.real);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

bool store(const Type& type, const Value& value, decode::Column& column, std::size_t row) {
  const bool is_number = value.storage == Class::kInteger || value.storage == Class::kReal;
  switch (type.kind) {
    case TypeKind::kLong: return value.storage == Class::kInteger && (column.set(row, value.integer), true);
    case TypeKind::kDouble:
      if (value.storage == Class::kReal) return column.set(row, value.real), true;
      return is_number && fits_double(value.integer) &&
             (column.set(row, static_cast<double>(value.integer)), true);
    case TypeKind::kDecimal: return is_number && store_text(type, spell(value), column, row);
    case TypeKind::kBinary: return !is_number && store_text(type, value.bytes, column, row);
    case TypeKind::kString: break;
    default:
      if (value.storage == Class::kBlob) return false;
  }
  return is_number ? store_text(type, spell(value), column, row) : store_text(type, value.bytes, column, row);
}

}  // namespace

Value Value::at(sqlite3_stmt* statement, int column) {
  sqlite3_value* value = sqlite3_column_value(statement, column);
  const auto with_bytes = [&](Class storage, const void* start) {
    const auto size = static_cast<std::size_t>(sqlite3_value_bytes(value));
    return Value{.storage = storage, .bytes = {size > 0 ? static_cast<const char*>(start) : "", size}};
  };
  switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER: return {.storage = Class::kInteger, .integer = sqlite3_value_int64(value)};
    case SQLITE_FLOAT: return {.storage = Class::kReal, .real = sqlite3_value_double(value)};
    case SQLITE_TEXT: return with_bytes(Class::kText, sqlite3_value_text(value));
    case SQLITE_BLOB: return with_bytes(Class::kBlob, sqlite3_value_blob(value));
    default: return {};
  }
}

void put(const Value& value, RowBuilder& rows, std::size_t index) {
  if (value.storage == Class::kNull ||
      store(rows.fields()[index].type, value, rows.column(index), rows.row()))
    return;
  rows.put_unfit(index, value.storage == Class::kBlob ? "\\x" + to_hex(value.bytes) : spell(value));
}

TypeChooser::TypeChooser(std::string_view declared)
    : declared_(declared_type(declared)), scratch_(declared_.value_or(Type())) {}

bool TypeChooser::has_seen_enough() const { return values_ >= 1000; }

void TypeChooser::see(const Value& value) {
  // An empty text is what an import from CSV leaves for a missing value, whatever the column.
  if (value.storage == Class::kNull || (value.storage == Class::kText && value.bytes.empty())) return;
  ++values_;
  fitting_ += declared_ && store(*declared_, value, scratch_, 0);
  integers_ += value.storage == Class::kInteger;
  doubles_ +=
      value.storage == Class::kReal || (value.storage == Class::kInteger && fits_double(value.integer));
  blobs_ += value.storage == Class::kBlob;
}

Type TypeChooser::type() const {
  if (declared_ && fitting_ * 2 >= values_) return *declared_;
  if (values_ == 0) return {TypeKind::kString};
  if (integers_ == values_) return {TypeKind::kLong};
  if (doubles_ == values_) return {TypeKind::kDouble};
  return {blobs_ * 2 > values_ ? TypeKind::kBinary : TypeKind::kString};
}

}  // namespace tarn::database::sqlite
