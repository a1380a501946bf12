#include "storage/aws_signer.h"

#include <aws/core/auth/signer/AWSAuthV4Signer.h>
#include <aws/core/http/standard/StandardHttpRequest.h>

#include <sstream>

#include "base/text.h"
#include "storage/aws_sdk.h"

namespace tarn {
namespace {

class SdkSigner final : public AwsSigner {
 public:
  // A signature has the path escaped twice. It comes escaped once, so the SDK is told to add only one more.
  SdkSigner(const SigV4Settings& settings, std::shared_ptr<Aws::Auth::AWSCredentialsProvider> credentials)
      : is_s3_(settings.service == "s3"),
        credentials_(std::move(credentials)),
        signer_(credentials_, settings.service.c_str(), settings.region,
                Aws::Client::AWSAuthV4Signer::PayloadSigningPolicy::Always, /*urlEscapePath=*/false) {}

  Result<Headers> sign(const std::string& method, const std::string& url, const Headers& headers,
                       const std::string& body) const override {
    using Aws::Http::HttpMethod;
    static const std::map<std::string, HttpMethod> methods{{"GET", HttpMethod::HTTP_GET},
                                                           {"POST", HttpMethod::HTTP_POST},
                                                           {"PUT", HttpMethod::HTTP_PUT},
                                                           {"PATCH", HttpMethod::HTTP_PATCH},
                                                           {"DELETE", HttpMethod::HTTP_DELETE}};
    // The SDK would let the request go unsigned.
    if (current_keys(*credentials_).IsEmpty()) return fail("there are no AWS keys to sign with");
    Aws::Http::URI uri(url);
    if (is_s3_) uri.SetPath(percent_decode(uri.GetPath()));  // which alone has it escaped once
    Aws::Http::Standard::StandardHttpRequest request(uri, methods.at(method));
    for (const auto& [name, value] : headers) request.SetHeaderValue(name, value);
    if (!body.empty()) request.AddContentBody(std::make_shared<std::stringstream>(body));
    if (!signer_.SignRequest(request)) return fail("AWS's SDK could not sign the request");
    return request.GetHeaders();
  }

 private:
  const bool is_s3_;
  const std::shared_ptr<Aws::Auth::AWSCredentialsProvider> credentials_;
  const Aws::Client::AWSAuthV4Signer signer_;
};

}  // namespace

Result<std::unique_ptr<AwsSigner>> AwsSigner::open(const SigV4Settings& settings) {
  auto credentials = TRY(aws_credentials(settings.keys));
  return std::make_unique<SdkSigner>(settings, std::move(credentials));
}

}  // namespace tarn
