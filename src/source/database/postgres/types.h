#pragma once

// Which Iceberg type holds each of PostgreSQL's, and how its values are read.
//
// A copy takes the common types in their binary form, and the log sends every value as text. Both ways must
// give the same row.

#include <map>
#include <set>

#include <bit>
#include <cstring>
#include "source/database/connection.h"
#include "source/database/postgres/session.h"

namespace tarn::database::postgres {

// The domains, enums and arrays among some types.
class Types {
 public:
  static Result<Types> read(Session& session, const std::set<Oid>& used);

  // Fills in its `type` and `code`.
  void assign(Column& column, Oid type, int modifier, int dimensions) const;

 private:
  struct Facts {
    Oid base = 0;  // of a domain
    int modifier = -1;
    Oid element = 0;  // of an array whose elements are parted by commas
    bool is_enum = false;
  };

  Facts facts_of(Oid type) const;
  void resolve(Oid& type, int& modifier) const;
  iceberg::Type scalar(Oid type, int modifier) const;

  std::map<Oid, Facts> facts_;
  int money_scale_ = 2;
};

// What a copy selects for the column.
std::string copy_expression(const Column& column);
// The value as the log would send it.
std::string text_expression(std::string_view column);

// Puts what a binary COPY has for copy_expression(). It is not null.
using PutValue = void (*)(const Column& column, std::string_view bytes, RowBuilder& rows, std::size_t index);
PutValue copy_reader(const Column& column);

void put_text(const Column& column, std::string_view text, RowBuilder& rows, std::size_t index);

// Integers on the wire are big-endian.
template <typename T>
T read_integer(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return std::byteswap(value);
}

// PostgreSQL counts from the year 2000.
constexpr std::int64_t kDaysTo2000 = 10'957;

}  // namespace tarn::database::postgres
