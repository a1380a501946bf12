#pragma once

// The credentials that a request carries outside `auth`, which show by the names that they are sent under.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/credential_names.h"
#include "source/http/settings.h"

namespace tarn::crawl {

// The values of a for_each item that are sent as credentials, by their dotted names.
std::map<std::string, CredentialSign> credentials_in_item(const HttpSettings& source);
std::string item_secret_label(const std::string& name);

// Those that are written into the URL's query, by parameter.
std::vector<std::pair<std::string, SecretText>> credentials_in_url(const HttpSettings& source);

// A link to a file is often good by itself, by a signature in its query. `text` is a link, or JSON with some.
void hide_signatures(std::string_view text);

// Or by a key in its path. This is the path up to its last segment that is long enough to be one, if any.
std::string_view keyed_path(std::string_view link);
void hide_keyed_path(std::string_view link);
constexpr std::string_view kHiddenPath = "/${REDACTED}";

}  // namespace tarn::crawl
