#pragma once

// A table's side of decode::widen_types(): which fields may widen, and how their rows follow.

#include <span>
#include <vector>

#include "table/pending_snapshot.h"
#include "table/settings.h"

namespace tarn {

// Whether a null in the column, or another order of its values, could get a row filtered out or beaten, or
// change a computed value.
bool selects_rows(const TableSettings& table, const std::string& column);

// Whether a column of the key is computed, and may be so from this name.
bool feeds_computed_key(const TableSettings& table, const std::string& name);

// No stored value may change, nor may what `where`, `key` and `order_by` make of it.
Result<bool> may_widen(ObjectStore& store, const TableSettings& settings, const iceberg::TableMetadata& table,
                       const iceberg::Field& stored, const iceberg::Type& wider);

// The fields, with those of these ids made new.
std::vector<iceberg::Field> renewed(std::vector<iceberg::Field> fields, std::span<const int> ids);

// Rewrites all of the pending snapshot's rows. `before` is its schema's fields with the ids that its files
// know them by.
Status rewrite_retyped(PendingSnapshot& pending, const std::vector<iceberg::Field>& before);

}  // namespace tarn
