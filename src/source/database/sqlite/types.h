#pragma once

// SQLite lets any column hold any value, so a column's type rests on its first values as well as on what it
// declares. docs/database-types.md has the rules.

#include <optional>
#include <string_view>

#include "source/database/row_builder.h"

struct sqlite3_stmt;

namespace tarn::database::sqlite {

// Valid until its statement's next step.
struct Value {
  enum class Class : std::uint8_t { kNull, kInteger, kReal, kText, kBlob };

  static Value at(sqlite3_stmt* statement, int column);

  Class storage = Class::kNull;
  std::int64_t integer = 0;
  double real = 0;
  std::string_view bytes;
};

void put(const Value& value, RowBuilder& rows, std::size_t index);

class TypeChooser {
 public:
  explicit TypeChooser(std::string_view declared);

  bool has_seen_any() const { return values_ > 0; }
  bool has_seen_enough() const;
  void see(const Value& value);
  iceberg::Type type() const;

 private:
  std::optional<iceberg::Type> declared_;
  decode::Column scratch_;
  int values_ = 0;
  int fitting_ = 0;  // the declared type
  int integers_ = 0;
  int doubles_ = 0;  // with the integers that a double holds
  int blobs_ = 0;
};

}  // namespace tarn::database::sqlite
