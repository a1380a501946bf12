#pragma once

// Conditions that part a table by its key. The first and the last are open, so they hold any later row too.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"

namespace tarn::database {

// An SQL literal for each column of the key.
using KeyLiterals = std::vector<std::string>;

// How large the pieces of a table of this size should be.
std::int64_t bytes_per_range(std::int64_t table_bytes);

// `names` are quoted, and of columns that are never null. `bounds` rise.
std::vector<std::string> ranges_between(std::span<const std::string> names,
                                        std::span<const KeyLiterals> bounds);

// With a bound after every `rows` rows. `find` is given what follows FROM TABLE in a query for at most one
// row, and returns that row's key; or nothing, to end the walk.
Result<std::vector<std::string>> walk_ranges(
    std::span<const std::string> names, std::int64_t rows,
    const std::function<Result<KeyLiterals>(const std::string& clauses)>& find);

}  // namespace tarn::database
