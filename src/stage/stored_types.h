#pragma once

// What the columns that a table has already mean for the types of a load.

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "decode/file_columns.h"
#include "iceberg/table_metadata.h"

namespace tarn {

// By Leaf::source: what a column's values have shown of how they are written. So 01/04/2026 can follow
// 28/03/2026.
using Spellings = std::map<std::string, decode::Spelling>;

Spellings recorded_spellings(const iceberg::TableMetadata& table);
iceberg::Properties spelling_record(const Spellings& spellings);

// Gives each column the spelling that its values and the record agree on, and adds that to the record.
Status settle_spellings(decode::Layout& layout, const decode::Shapes& shapes, Spellings& spellings);

// For a layout that is inferred from scratch: a column keeps its stored type if that holds all its values.
Status keep_stored_types(decode::Layout& layout, const decode::Shapes& shapes,
                         const std::vector<iceberg::Field>& stored, const Spellings& spellings);

// The columns of crawls that each came with a schema, which their source may change at any time. A `double`
// in one stands for any type. That, and a type on which they differ from each other or from `stored`, is
// left to inference.
std::vector<decode::DeclaredColumn> reconcile_schemas(const std::vector<decode::DeclaredColumn>& columns,
                                                      const std::vector<iceberg::Field>& stored);

// The columns of files, as those of a source that has a schema.
struct TypedFiles {
  std::vector<decode::DeclaredColumn> columns;
  bool needs_inference = false;
  std::set<std::string> durations;  // by key
};

// `known` are the keys of the declared and the stored columns.
TypedFiles type_file_columns(std::vector<decode::FileColumn> columns, std::span<const std::string> known,
                             const std::vector<iceberg::Field>& stored, bool from_scratch);

}  // namespace tarn
