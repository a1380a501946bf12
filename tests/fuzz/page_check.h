#pragma once

// Loading a page as a run does, and comparing each value with what a plain parser finds there.

#include <string_view>

#include "decode/reading.h"

namespace tarn::fuzz {

// `type`, if it is an Iceberg type, is declared for the key `a`. Returns whether the page was taken.
bool check_page(std::string_view page, const decode::Reading& reading, std::string_view type);

}  // namespace tarn::fuzz
