#pragma once

#include <string>
#include <vector>
#include "source/http/auth/token_source.h"

namespace tarn::crawl {

const std::vector<std::string>& jwt_algorithms();

// Signs a JWT (RFC 7519), which is the token itself, or is exchanged for one (RFC 7523).
Result<Grant> jwt_grant(const JwtAuth& settings, const TokenClient& client);

}  // namespace tarn::crawl
