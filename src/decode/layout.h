#pragma once

// Which columns a table is to have, and where in a record each one's value is. It follows from what the table
// has, what the pipeline declares, and the shape of the records.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"
#include "decode/shape.h"
#include "iceberg/schema.h"

namespace tarn::decode {

// How a column's values are written in the source.
struct Spelling {
  std::optional<TimeUnit> unit;
  std::string
      format;  // strptime's for dates and times; "hex" or "text" for bytes, which are base64 otherwise
  // Of an inferred column.
  DateOrder order = DateOrder::kUnknown;
  bool had_commas = false;  // decimal ones, so a file must show what its 1.234 is
};

struct DeclaredColumn {
  std::string name;
  Path from;
  bool from_item = false;             // the path is into the for_each item, and not into the record
  std::optional<iceberg::Type> type;  // inferred if none
  bool required = false;
  Spelling spelling;
  std::string comment;  // that its source gives it
};

// What to do with keys that no declared column takes.
enum class Extra : std::uint8_t { kAdd, kIgnore, kFail };

struct Declaration {
  std::vector<DeclaredColumn> columns;
  Extra extra = Extra::kAdd;

  bool needs_inference() const;
};

// What decides a column's type, and so what happens to a value that does not fit it.
enum class Origin : std::uint8_t {
  kDeclared,  // the record is rejected
  kStored,    // an earlier load inferred it: the column widens, or else the value is rescued
  kInferred,  // this load infers it: the inference was wrong, and is done again
};

// Where one field's values come from. `children` runs parallel to the fields of its type.
struct Binding {
  std::optional<Path> from;  // within the parent's value; none if the field stays null
  bool from_item = false;
  Origin origin = Origin::kStored;
  bool required = false;
  Spelling spelling;
  std::vector<Binding> children;
  bool rejects_mismatches = false;  // in place of rescuing them, where a null would do harm
  bool is_key = false;              // so two texts must not become one value
};

struct Layout {
  std::vector<iceberg::Field> fields;  // a new one has id 0
  std::vector<Binding> bindings;
};

struct Shapes {
  Shape records;
  Shape items;
};

// The keys that the declared and the existing columns are read from.
std::vector<std::string> known_keys(const std::vector<iceberg::Field>& existing,
                                    const Declaration& declaration);

// Existing fields keep their ids, and may be renamed, widened and made optional. A field's doc is its source
// key, by which later loads find it again. New names stay clear of `reserved`.
Result<Layout> plan_layout(const std::vector<iceberg::Field>& existing, const Declaration& declaration,
                           const Shapes& shapes, const std::set<std::string>& reserved);

}  // namespace tarn::decode
