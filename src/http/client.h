#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/time.h"
#include "http/url.h"

namespace tarn::http {

// Names are matched without regard to case.
class Headers {
 public:
  void add(std::string name, std::string value) { entries_.emplace_back(std::move(name), std::move(value)); }
  void set(std::string name, std::string value);
  // Repeated headers are joined by commas.
  std::optional<std::string> find(std::string_view name) const;

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<std::pair<std::string, std::string>> entries_;
};

// The contents of the files, and not their paths.
struct ClientCertificate {
  std::string certificate;  // PEM or PKCS #12
  std::string key;          // PEM; empty if it is with the certificate
  std::string password;
};

struct Transport {
  Duration timeout = std::chrono::minutes(2);  // for the whole of one request
  std::size_t max_body_bytes = 128'000'000;    // after decompression
  std::string proxy;                           // if empty, the usual environment variables apply
  std::string ca_file;                         // if empty, $SSL_CERT_FILE or libcurl's own bundle
  std::optional<ClientCertificate> identity;
};

struct Request {
  std::string method = "GET";
  Url url;
  Headers headers;
  std::optional<std::string> body;
  Transport transport;
};

struct Response {
  int status = 0;
  Headers headers;
  std::string body;  // still in its Content-Encoding
};

// Sends one request, and neither retries nor follows redirects. Thread-safe.
class Client {
 public:
  virtual ~Client() = default;
  // kTransient for a fault that may pass: a refused or reset connection, a timeout, a body that was cut off.
  virtual Result<Response> send(const Request& request) = 0;
};

// libcurl, with connections kept for reuse, HTTP/2 where TLS offers it, and certificates always verified.
std::unique_ptr<Client> make_client();

}  // namespace tarn::http
