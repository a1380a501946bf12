#pragma once

// What Tarn must know of a table's columns: the key that each is read from, and which hold the slot. Planning
// carries that in each field's doc, and a new column gets it as its comment. But a comment is the user's to
// change, so the record that counts is a table property, by field id.

#include <vector>

#include "iceberg/table_metadata.h"

namespace tarn {

constexpr auto kColumnsKey = "tarn.columns";
// The doc of `ds`, `hr` and `min`.
constexpr auto kSlotDoc = "Part of the run's slot, in UTC";

// The current schema, with what the record says in place of each comment. A table without a record has only
// its comments to go by.
iceberg::Schema recorded_schema(const iceberg::TableMetadata& table);

// The record of the `planned` fields, under the ids that they have got in `schema`.
iceberg::Properties column_record(const std::vector<iceberg::Field>& planned, const iceberg::Schema& schema);

// iceberg::kKeyProperty for these columns. Nothing while the schema lacks one.
iceberg::Properties key_record(const std::vector<std::string>& key, const iceberg::Schema& schema);

// The `planned` fields, with the comments that users have given them in `table`.
std::vector<iceberg::Field> with_comments(std::vector<iceberg::Field> planned,
                                          const iceberg::TableMetadata& table);

}  // namespace tarn
