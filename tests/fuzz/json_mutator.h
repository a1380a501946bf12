#pragma once

#include <optional>
#include <random>
#include <string>
#include <string_view>

namespace tarn::fuzz {

// Changes one value of the JSON array or object that ends `input`, from the start of a line on. Changing
// bytes alone would seldom get past the syntax. None if the input has no such end.
std::optional<std::string> mutate_json(std::string_view input, std::minstd_rand& random,
                                       void (*mutate_bytes)(std::string&));

}  // namespace tarn::fuzz
