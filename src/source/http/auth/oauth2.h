#pragma once

#include <string>
#include "source/http/auth/token_source.h"

namespace tarn::crawl {

// By client credentials, or by a refresh token.
Result<Grant> oauth2_grant(const OAuth2& settings, const TokenClient& client);

// Posts the form, which is the query of `form`, to an OAuth2 token endpoint.
Result<Tokens> request_tokens(const TokenClient& client, const std::string& token_url, const http::Url& form,
                              const std::string& authorization = "");

// "Basic ..." for an Authorization header.
std::string basic_credentials(std::string_view username, std::string_view password);

}  // namespace tarn::crawl
