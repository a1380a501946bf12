#include "source/database/postgres/types.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include <fmt/ranges.h>
#include "base/numbers.h"
#include "base/text.h"

namespace tarn::database::postgres {
namespace {

using iceberg::Type;
using iceberg::TypeKind;

enum Builtin : std::uint16_t {
  kBool = 16,
  kBytea = 17,
  kName = 19,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kText = 25,
  kOid = 26,
  kJson = 114,
  kFloat4 = 700,
  kFloat8 = 701,
  kMoney = 790,
  kBpchar = 1042,
  kVarchar = 1043,
  kDate = 1082,
  kTimestamp = 1114,
  kTimestampTz = 1184,
  kNumeric = 1700,
  kUuid = 2950,
  kJsonb = 3802,
};

// Column::code is the builtin type of a value, or of a list's elements. For all whose binary form is their
// text it is kText, and for a type that only PostgreSQL can write out it is this.
constexpr std::int64_t kOnlyAsText = 0;

Type numeric_type(int modifier) {
  if (modifier < 4) return {TypeKind::kString};
  const int digits = (modifier - 4) >> 16 & 0xffff;
  const int scale = (((modifier - 4) & 0x7ff) ^ 1024) - 1024;  // eleven bits, with a sign
  const int precision = scale < 0 ? digits - scale : std::max(digits, scale);
  return precision > kMaxDecimalPrecision ? Type{TypeKind::kString}
                                          : Type::decimal(precision, std::max(scale, 0));
}

void store_decimal(const Type& type, Int128 unscaled, decode::Column& column, std::size_t row) {
  if (type.precision <= iceberg::kMaxShortDecimalPrecision)
    return column.set(row, static_cast<std::int64_t>(unscaled));
  column.set(row, unscaled);
}

// Its digits are its count of the smallest unit, whatever lc_monetary puts around them.
bool store_money(const Type& type, std::string_view text, decode::Column& column, std::size_t row) {
  Int128 units = 0;
  for (const char c : text) {
    if (is_digit(c)) units = units * 10 + (c - '0');
  }
  store_decimal(type, text.contains('-') || text.contains('(') ? -units : units, column, row);
  return true;
}

bool store_scalar(std::int64_t code, const Type& type, std::string_view text, decode::Column& column,
                  std::size_t row) {
  if (code == kMoney && type.kind == TypeKind::kDecimal) return store_money(type, text, column, row);
  if (type.kind != TypeKind::kBinary) return store_text(type, text, column, row);
  std::string bytes;
  return text.starts_with("\\x") && from_hex(text.substr(2), bytes) && store_text(type, bytes, column, row);
}

// False for one with several dimensions, or whose first index is not 1.
bool store_array(const Column& of, std::string_view text, decode::Column& column, std::size_t row) {
  if (!text.starts_with('{') || text.starts_with("{{")) return false;
  std::size_t entry = column.begin_entries(row);
  decode::Column& elements = column.child(0);
  std::string unquoted;
  for (std::size_t at = 1; at + 1 < text.size(); ++at, ++entry) {
    std::string_view element;
    if (text[at] == '"') {
      unquoted.clear();
      for (++at; at + 1 < text.size() && text[at] != '"'; ++at)
        unquoted += text[at] == '\\' ? text[++at] : text[at];
      element = unquoted;
      ++at;
    } else {
      const std::size_t end = std::min(text.find(',', at), text.size() - 1);
      element = text.substr(at, end - at);
      at = end;
      if (element == "NULL") continue;
    }
    if (!store_scalar(of.code, of.type.fields[0].type, element, elements, entry)) return false;
  }
  elements.resize(entry);
  column.end_entries(entry);
  return true;
}

// As PostgreSQL writes a time of any year. `micros` is none for a date.
std::string spell_time(std::int64_t days_from_2000, std::optional<std::int64_t> micros, bool has_zone) {
  constexpr std::int64_t kDaysIn400Years = 146'097;
  const std::int64_t cycles = floor_div(days_from_2000, kDaysIn400Years);
  const std::chrono::year_month_day date(
      std::chrono::sys_days(std::chrono::days(kDaysTo2000 + days_from_2000 - cycles * kDaysIn400Years)));
  const std::int64_t year = static_cast<int>(date.year()) + cycles * 400;
  std::string text = fmt::format("{:04}-{:02}-{:02}", year > 0 ? year : 1 - year,
                                 static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  if (micros) {
    const std::int64_t seconds = *micros / kMicrosPerSecond;
    text += fmt::format(" {:02}:{:02}:{:02}.{:06}", seconds / 3600, seconds / 60 % 60, seconds % 60,
                        *micros % kMicrosPerSecond);
    text.erase(text.find_last_not_of('0') + 1);
    if (text.ends_with('.')) text.pop_back();
  }
  return text + (has_zone ? "+00" : "") + (year > 0 ? "" : " BC");
}

template <typename T>
std::optional<std::string_view> infinity_in(T value) {
  if (value == std::numeric_limits<T>::max()) return "infinity";
  if (value == std::numeric_limits<T>::min()) return "-infinity";
  return std::nullopt;
}

// Also for floats, whose bits are kept.
template <typename Wire, typename Stored = Wire>
void put_integer(const Column& /*column*/, std::string_view bytes, RowBuilder& rows, std::size_t index) {
  rows.column(index).set(rows.row(), static_cast<Stored>(read_integer<Wire>(bytes.begin())));
}

void put_bytes(const Column& /*column*/, std::string_view bytes, RowBuilder& rows, std::size_t index) {
  rows.column(index).set_bytes(rows.row(), bytes);
}

void put_jsonb(const Column& column, std::string_view bytes, RowBuilder& rows, std::size_t index) {
  put_bytes(column, bytes.substr(1), rows, index);  // after its version
}

void put_uuid(const Column& /*column*/, std::string_view bytes, RowBuilder& rows, std::size_t index) {
  rows.column(index).set_fixed(rows.row(), bytes);
}

void put_date(const Column& /*column*/, std::string_view bytes, RowBuilder& rows, std::size_t index) {
  constexpr std::int32_t kFarBeyond = 10'000'000;
  const auto days = read_integer<std::int32_t>(bytes.begin());
  if (in_calendar_range((std::clamp(days, -kFarBeyond, kFarBeyond) + kDaysTo2000) * kMicrosPerDay)) [[likely]]
    return rows.column(index).set(rows.row(), static_cast<std::int32_t>(days + kDaysTo2000));
  rows.put_unfit(index, infinity_in(days).value_or(spell_time(days, std::nullopt, false)));
}

void put_timestamp(const Column& column, std::string_view bytes, RowBuilder& rows, std::size_t index) {
  const auto micros = read_integer<std::int64_t>(bytes.begin());
  if (std::int64_t since_1970 = 0;
      !__builtin_add_overflow(micros, kDaysTo2000 * kMicrosPerDay, &since_1970) &&
      in_calendar_range(since_1970)) [[likely]]
    return rows.column(index).set(rows.row(), since_1970);
  if (const auto word = infinity_in(micros)) return rows.put_unfit(index, *word);
  const std::int64_t days = floor_div(micros, kMicrosPerDay);
  rows.put_unfit(index, spell_time(days, micros - days * kMicrosPerDay, column.code == kTimestampTz));
}

// A count of digits, the weight of the first, a sign, a scale, and then digits of base 10,000. The column's
// own precision bounds it.
void put_numeric(const Column& column, std::string_view bytes, RowBuilder& rows, std::size_t index) {
  constexpr std::uint16_t kNegative = 0x4000;
  constexpr std::uint16_t kNan = 0xc000;
  constexpr std::uint16_t kInfinity = 0xd000;
  const auto word = [&](int place) {
    return read_integer<std::int16_t>(&bytes[2 * static_cast<std::size_t>(place)]);
  };
  const auto sign = static_cast<std::uint16_t>(word(2));
  if (sign == kNan) [[unlikely]]
    return rows.put_unfit(index, "NaN");
  if (sign > kNan) [[unlikely]]
    return rows.put_unfit(index, sign == kInfinity ? "Infinity" : "-Infinity");

  const auto digit = [&](int place) { return place >= 0 && place < word(0) ? word(4 + place) : 0; };
  const int whole_digits = word(1) + 1 + column.type.scale / 4;
  Int128 unscaled = 0;
  for (int place = 0; place < whole_digits; ++place) unscaled = unscaled * 10'000 + digit(place);
  constexpr std::array kPowers{1, 10, 100, 1000, 10'000};
  const int rest = column.type.scale % 4;
  unscaled = unscaled * kPowers.at(rest) + digit(whole_digits) / kPowers.at(4 - rest);
  store_decimal(column.type, sign == kNegative ? -unscaled : unscaled, rows.column(index), rows.row());
}

// Null for a column that is copied as text.
PutValue binary_reader(const Column& column) {
  if (column.type.kind == TypeKind::kList) return nullptr;
  if (column.type.kind == TypeKind::kString) {
    if (column.code == kJsonb) return put_jsonb;
    return column.code == kText ? put_bytes : nullptr;
  }
  switch (column.code) {
    case kBool: return put_integer<std::uint8_t>;
    case kInt2: return put_integer<std::int16_t, std::int32_t>;
    case kInt4:
    case kFloat4: return put_integer<std::int32_t>;
    case kOid: return put_integer<std::uint32_t, std::int64_t>;
    case kInt8:
    case kFloat8: return put_integer<std::int64_t>;
    case kNumeric: return put_numeric;
    case kDate: return put_date;
    case kTimestamp:
    case kTimestampTz: return put_timestamp;
    case kUuid: return put_uuid;
    case kBytea: return put_bytes;
    default: return nullptr;
  }
}

}  // namespace

Result<Types> Types::read(Session& session, const std::set<Oid>& used) {
  Types types;
  for (const Row& row : TRY(session.query(R"sql(
      WITH RECURSIVE used(oid) AS (
        SELECT unnest($1::oid[]) UNION
        SELECT part FROM used JOIN pg_type t USING (oid), unnest(ARRAY[typbasetype, typelem]) part WHERE part <> 0)
      SELECT oid, typbasetype, typtypmod, CASE WHEN typoutput = 'array_out'::regproc AND typdelim = ',' THEN typelem END,
             typtype = 'e', scale(1::money::numeric)
      FROM used JOIN pg_type USING (oid))sql",
                                          {fmt::format("{{{}}}", fmt::join(used, ","))}))) {
    const auto oid = [&](std::size_t column) { return static_cast<Oid>(row.integer(column)); };
    types.facts_[oid(0)] = {oid(1), static_cast<int>(row.integer(2)), oid(3), row.is_true(4)};
    types.money_scale_ = static_cast<int>(row.integer(5));
  }
  return types;
}

Types::Facts Types::facts_of(Oid type) const { return facts_.contains(type) ? facts_.at(type) : Facts(); }

void Types::resolve(Oid& type, int& modifier) const {
  for (Facts facts = facts_of(type); facts.base != 0; facts = facts_of(type)) {
    type = facts.base;
    modifier = facts.modifier;
  }
}

Type Types::scalar(Oid type, int modifier) const {
  switch (type) {
    case kBool: return {TypeKind::kBoolean};
    case kInt2:
    case kInt4: return {TypeKind::kInt};
    case kInt8:
    case kOid: return {TypeKind::kLong};
    case kFloat4: return {TypeKind::kFloat};
    case kFloat8: return {TypeKind::kDouble};
    case kNumeric: return numeric_type(modifier);
    case kMoney: return Type::decimal(19, money_scale_);
    case kDate: return {TypeKind::kDate};
    case kTimestamp: return {TypeKind::kTimestamp};
    case kTimestampTz: return {TypeKind::kTimestampTz};
    case kUuid: return *Type::parse("uuid");
    case kBytea: return {TypeKind::kBinary};
    default: return {TypeKind::kString};
  }
}

void Types::assign(Column& column, Oid type, int modifier, int dimensions) const {
  resolve(type, modifier);
  const bool is_list = facts_of(type).element != 0 && dimensions <= 1;
  if (is_list) resolve(type = facts_of(type).element, modifier);
  column.type = scalar(type, modifier);
  column.code = type;
  if (column.type.kind == TypeKind::kString) {
    const bool is_plain = facts_of(type).is_enum ||
                          std::ranges::contains(std::array{kText, kVarchar, kBpchar, kName, kJson}, type);
    if (is_list || type != kJsonb) column.code = is_plain && !is_list ? std::int64_t{kText} : kOnlyAsText;
  }
  if (is_list) column.type = Type::list_of(column.type);
}

std::string text_expression(std::string_view column) {
  // A cast to text is not always the type's own spelling; and IS NULL holds for a row of nulls.
  return fmt::format("CASE WHEN num_nulls({0}) = 0 THEN concat({0}) END", quote_name(column));
}

std::string copy_expression(const Column& column) {
  return binary_reader(column) ? quote_name(column.name) : text_expression(column.name);
}

PutValue copy_reader(const Column& column) {
  return binary_reader(column) ? binary_reader(column) : put_text;
}

void put_text(const Column& column, std::string_view text, RowBuilder& rows, std::size_t index) {
  const bool fits = column.type.kind == TypeKind::kList
                        ? store_array(column, text, rows.column(index), rows.row())
                        : store_scalar(column.code, column.type, text, rows.column(index), rows.row());
  if (!fits) rows.put_unfit(index, text);
}

}  // namespace tarn::database::postgres
