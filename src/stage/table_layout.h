#pragma once

#include <optional>
#include <string>
#include <vector>

#include "decode/decoder.h"
#include "decode/widening.h"
#include "stage/hidden_columns.h"
#include "stage/stored_types.h"
#include "table/settings.h"

namespace tarn {

// A loaded table's columns: those of the records, then the computed ones, then those of validity, then `ds`,
// `hr` and `min` if it is partitioned by slot, then `_run_id`, and last those that the decoder adds.
struct TableLayout {
  decode::Layout
      records;  // with the computed and validity columns, which stay null, and last the hidden ones
  decode::DecoderOptions options;
  std::vector<iceberg::Field> fields;  // all of them; a new one has id 0
  std::vector<int> widened;            // ids of those whose new type needs a new id
  Spellings spellings;
  HiddenColumns hidden;
  std::set<std::string> checked_casts;  // computed columns that keep another type than their expression has
  std::vector<std::string>
      required_of_rows;       // computed ones, and those that a delete or a partial update may lack
  bool is_undecided = false;  // more records could give an inferred column another type than `string`
};

struct LayoutRequest {
  const TableSettings& table;
  const std::vector<decode::DeclaredColumn>& typed;  // the columns of sources that have a schema of their own
  std::optional<iceberg::Schema> stored;             // from recorded_schema()
  bool from_scratch = false;  // no stored type binds, but a column whose type allows it keeps its id and name
  bool with_rescued = false;
  bool can_replay = true;              // and so bring rescued values into their columns
  decode::MayWiden may_widen;          // none widens without it
  Spellings spellings;                 // as recorded
  KeyTypes key_types;                  // likewise
  std::vector<decode::Path> sql_keys;  // the names in table.delete_when and in computed columns
};

Result<TableLayout> plan_table_layout(const LayoutRequest& request, const decode::Shapes& shapes);

}  // namespace tarn
