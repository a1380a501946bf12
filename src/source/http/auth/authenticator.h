#pragma once

#include <optional>
#include <string>

#include "source/http/auth/token_source.h"
#include "storage/aws_signer.h"

namespace tarn::crawl {

// Puts credentials on requests. Thread-safe.
class Authenticator {
 public:
  Authenticator(const Auth& auth, const TokenClient& client);

  // Renews a token that is due, so that apply() seldom has to.
  Status prepare();
  // Returns the credential that it used. Call it last: a signature covers the request as it is.
  Result<std::string> apply(http::Request& request);
  // Whether the answer to a request for this URL says that the credential is no good.
  bool is_refusal(const http::Url& url, const http::Response& response) const;

  // After a refusal: whether there is another credential to try than `refused`.
  Result<bool> replace(const std::string& refused);

 private:
  Status sign_for_aws(const AwsAuth& aws, http::Request& request);

  const Auth& auth_;
  Clock& clock_;
  std::optional<TokenSource> tokens_;
  std::unique_ptr<Authenticator> of_login_;
  std::mutex mutex_;
  std::unique_ptr<AwsSigner> signer_;  // made on first use
};

}  // namespace tarn::crawl
