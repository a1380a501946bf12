#pragma once

// Telling a credential by the name that it is sent under.

#include <cstdint>
#include <string>
#include <string_view>

#include "base/secret.h"

namespace tarn {

// An `api_key` or a `password` is one for sure. A bare `key` or `token` may as well be what is looked up, and
// then appears in the data, where it must never be replaced.
enum class CredentialSign : std::uint8_t { kNone, kMaybe, kLikely, kSure };

CredentialSign credential_sign(std::string_view name, bool is_header);
// Of a value in a project file, by its key. Words such as `group_key: created_at` also appear in the data,
// and must not be taken for credentials.
Secrecy secrecy_of_value(std::string_view key, std::string_view value, bool is_header = false);

// The name that text such as `?key=`, `"password": "` or `<token>` ends with.
std::string_view name_at_end(std::string_view text);

// Whether a column that takes this value of an item would hold the other, as a whole or a part.
bool overlaps(const std::string& name, const std::string& other);

}  // namespace tarn
