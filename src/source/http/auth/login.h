#pragma once

#include <functional>
#include "source/http/auth/token_source.h"

namespace tarn::crawl {

// By a request whose answer has a token, or sets cookies. `authorize` puts that request's own credentials on
// it.
Result<Grant> login_grant(const LoginAuth& settings, const TokenClient& client,
                          const std::function<Status(http::Request&)>& authorize);

}  // namespace tarn::crawl
