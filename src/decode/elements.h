#pragma once

#include <memory>
#include <string>
#include <vector>
#include "decode/chunk.h"

namespace tarn::decode {

// The key under which an element has its place, from 0, in the list that is `levels` above its own:
// `$index`, `$parent_index`, `$parent_parent_index`.
std::string index_key(std::size_t levels);

// The elements of a list in each record, as records at the position of that one. Each further path is that of
// a list in those elements. Any other value stands for a list of one, and a null for an empty one.
std::unique_ptr<Splitter> split_elements(std::unique_ptr<Splitter> records, std::vector<Path> lists);

}  // namespace tarn::decode
