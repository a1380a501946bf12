#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>
#include "decode/layout.h"
#include "iceberg/table_metadata.h"
#include "table/settings.h"

namespace tarn {

// The types that the hidden keys of computed columns have had, by path. A table records them, so that an
// expression gives a record the same value whichever others it is loaded with.
using KeyTypes = std::map<std::string, iceberg::Type>;

KeyTypes recorded_key_types(const iceberg::TableMetadata& table);
iceberg::Properties key_type_record(const KeyTypes& types);

// Values that a load needs of each record, and that the table does not keep: the keys that only
// table.delete_when or a computed column names, the list at table.unchanged, and the lists that go to
// children. They are decoded as columns, and left out when the rows are written.
struct HiddenColumns {
  decode::Layout layout;
  // SQL for each of those names that is no column of the table.
  std::map<decode::Path, std::string> references;
  KeyTypes key_types;
  bool is_undecided = false;  // one of those has no value in the shapes, and no later one would be noticed
};

// The names in table.delete_when, but for those of computed columns.
Result<std::vector<decode::Path>> keys_in_delete_when(const TableSettings& table);

// The paths of a record that no inferred column may take.
std::vector<decode::Path> hidden_paths(const TableSettings& table);

// The column of a source that has a schema, less those paths. None if nothing is left of it.
std::optional<decode::DeclaredColumn> without_paths(decode::DeclaredColumn column,
                                                    std::span<const decode::Path> paths);

// `keys` are those that SQL names, `fields` are the table's, and `typed` are those of the source's schema.
Result<HiddenColumns> plan_hidden_columns(const TableSettings& table, std::span<const decode::Path> keys,
                                          const std::vector<iceberg::Field>& fields,
                                          std::span<const decode::DeclaredColumn> typed,
                                          const decode::Shapes& shapes, const KeyTypes& recorded);

// The table as a decoder's batches have it: with the hidden columns after its first `visible` ones.
iceberg::TableMetadata with_hidden_columns(iceberg::TableMetadata table, std::size_t visible,
                                           const HiddenColumns& hidden);

}  // namespace tarn
