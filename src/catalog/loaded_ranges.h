#pragma once

// What the catalog must know of Tarn's loads in order to merge them.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/ranges.h"
#include "catalog/catalog.h"

namespace tarn {

constexpr auto kLoadedKey = "tarn.loaded";

inline TableName rejects_of(const TableName& table) { return {table.space, table.name + "_rejects"}; }
inline TableName tombstones_of(const TableName& table) { return {table.space, table.name + "_tombstones"}; }

// What each child's name has after that of the table and an underscore, joined by commas.
constexpr auto kChildrenKey = "tarn.children";

// Of a table with these properties, under the name `table`. Nested ones are among them.
std::vector<TableName> children_of(const TableName& table, const iceberg::Properties& properties);

// The tables that a load commits together with this one, in the same order for every name. Each exists only
// once it has been needed, and has a `_run_id`.
std::vector<TableName> companions_of(const TableName& table, const iceberg::Properties& properties);

// By the table's properties at `ref`. One that cannot be read is taken to have no children.
std::vector<TableName> companions_of(Catalog& catalog, const std::string& ref, const TableName& table);

// The numbers of the crawls that a table holds, by pipeline.
using LoadedRanges = std::map<std::string, Ranges>;

Result<LoadedRanges> parse_loaded_ranges(std::string_view text);
std::string to_text(const LoadedRanges& loaded);

}  // namespace tarn
