#include "http/client.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>

#include "base/text.h"
#include "base/version.h"

namespace tarn::http {
namespace {

using Handle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;
using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

struct Download {
  CURL* curl;
  std::size_t limit;
  std::string body;
  bool lacks_memory = false;
};

std::size_t receive(char* bytes, std::size_t /*one*/, std::size_t size, void* into) try {
  auto& download = *static_cast<Download*>(into);
  if (download.body.size() + size > download.limit) return CURL_WRITEFUNC_ERROR;
  if (curl_off_t announced = 0; download.body.empty()) {
    curl_easy_getinfo(download.curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
    download.body.reserve(std::min<std::size_t>(std::max<curl_off_t>(announced, 0), download.limit));
  }
  download.body.append(bytes, size);
  return size;
} catch (const std::bad_alloc&) {  // which must not pass through libcurl
  static_cast<Download*>(into)->lacks_memory = true;
  return CURL_WRITEFUNC_ERROR;
}

// libcurl would silently send a request again if a reused connection closes unanswered, and no budget would
// know.
int allow_once(void* sent, char* /*peer*/, char* /*local*/, int /*peer_port*/, int /*local_port*/) {
  return std::exchange(*static_cast<bool*>(sent), true) ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

Result<HeaderList> to_curl(const Headers& headers) {
  HeaderList list(curl_slist_append(nullptr, "Expect:"), curl_slist_free_all);
  for (const auto& [name, value] : headers) {
    if (std::ranges::any_of(name + value, [](unsigned char c) { return c < ' ' && c != '\t'; })) {
      return fail("the header {} has a line break or another control character in it", excerpt(name));
    }
    curl_slist_append(list.get(), (value.empty() ? name + ";" : fmt::format("{}: {}", name, value)).c_str());
  }
  return list;
}

void present(CURL* curl, ClientCertificate identity) {
  curl_blob certificate{identity.certificate.data(), identity.certificate.size(), CURL_BLOB_COPY};
  curl_easy_setopt(curl, CURLOPT_SSLCERT_BLOB, &certificate);
  curl_easy_setopt(curl, CURLOPT_SSLCERTTYPE, identity.certificate.contains("-----BEGIN") ? "PEM" : "P12");
  curl_easy_setopt(curl, CURLOPT_KEYPASSWD,
                   identity.password.c_str());  // with none, OpenSSL would ask for one
  curl_blob key{identity.key.data(), identity.key.size(), CURL_BLOB_COPY};
  if (key.len > 0) curl_easy_setopt(curl, CURLOPT_SSLKEY_BLOB, &key);
}

std::unexpected<Error> explain(CURLcode code, std::string_view detail, const Transport& transport) {
  // Under TLS 1.3 the server's refusal comes as a failed read, which only its text tells from others.
  if (detail.contains("alert certificate") || detail.contains("alert unknown ca") ||
      detail.contains("alert bad certificate")) {
    return fail("the server {} ({}); see source.http.client_cert",
                transport.identity ? "refuses the client certificate" : "wants a client certificate", detail);
  }
  // Under TLS 1.2 the same alert has other causes too.
  if (!transport.identity && detail.contains("alert handshake failure")) {
    return fail(ErrorKind::kTransient,
                "{}; if the server wants a client certificate, set source.http.client_cert", detail);
  }
  if (transport.identity && (code == CURLE_SSL_CERTPROBLEM || code == CURLE_BAD_FUNCTION_ARGUMENT)) {
    return fail(
        "cannot use the client certificate ({}); check source.http.client_cert, client_key and "
        "client_key_password",
        detail);
  }
  switch (code) {
    case CURLE_WRITE_ERROR:
    case CURLE_FILESIZE_EXCEEDED:
      return fail(
          "the response is over the limit of {}; ask for smaller pages, or raise source.http.max_page_size",
          format_bytes(static_cast<std::int64_t>(transport.max_body_bytes)));
    case CURLE_OPERATION_TIMEDOUT:
      return fail(ErrorKind::kTransient, "timed out with no whole answer after {} (source.http.timeout)",
                  format_duration(transport.timeout));
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return fail(
          "cannot verify the server's certificate ({}); for a private authority set source.http.ca_file",
          detail);
    case CURLE_ABORTED_BY_CALLBACK:
      return fail(ErrorKind::kTransient, "the connection was closed with no answer");
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL: return fail("{}", detail);
    default: return fail(ErrorKind::kTransient, "{}", detail);
  }
}

class CurlClient final : public Client {
 public:
  Result<Response> send(const Request& request) override {
    Handle handle = take_handle();
    Result<Response> response = perform(handle.get(), request);
    curl_easy_reset(handle.get());  // which keeps its connections
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(handle));
    return response;
  }

 private:
  Handle take_handle() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return {curl_easy_init(), curl_easy_cleanup};
    Handle handle = std::move(idle_.back());
    idle_.pop_back();
    return handle;
  }

  static Result<Response> perform(CURL* curl, const Request& request) {
    const Transport& transport = request.transport;
    const HeaderList headers = TRY(to_curl(request.headers));
    Download download{curl, transport.max_body_bytes};
    std::array<char, CURL_ERROR_SIZE> detail{};
    curl_easy_setopt(curl, CURLOPT_URL, request.url.text().c_str());
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
    curl_easy_setopt(curl, CURLOPT_USERAGENT, fmt::format("tarn/{}", version()).c_str());
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "gzip, deflate, zstd");
    curl_easy_setopt(curl, CURLOPT_HTTP_CONTENT_DECODING, 0L);  // it would pass a stream that stops half way
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 256L << 10);
    curl_easy_setopt(
        curl, CURLOPT_TIMEOUT_MS,
        static_cast<long>(std::chrono::ceil<std::chrono::milliseconds>(transport.timeout).count()));
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, static_cast<curl_off_t>(transport.max_body_bytes));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &download);
    bool sent = false;
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, allow_once);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, &sent);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
    if (request.body) {
      curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body->c_str());
      curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body->size()));
    }
    if (!transport.proxy.empty()) curl_easy_setopt(curl, CURLOPT_PROXY, transport.proxy.c_str());
    if (const char* ca_file =
            transport.ca_file.empty() ? std::getenv("SSL_CERT_FILE") : transport.ca_file.c_str()) {
      curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
    }

    if (transport.identity) present(curl, *transport.identity);
    if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
      if (download.lacks_memory) {
        return fail("there is no memory for the response; lower source.http.concurrency or max_page_size");
      }
      return explain(code, detail[0] ? detail.data() : curl_easy_strerror(code), transport);
    }
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    Response response{.status = static_cast<int>(status), .body = std::move(download.body)};
    for (curl_header* header = nullptr; (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header));) {
      response.headers.add(header->name, header->value);
    }
    return response;
  }

  std::mutex mutex_;
  std::vector<Handle> idle_;
};

}  // namespace

void Headers::set(std::string name, std::string value) {
  std::erase_if(entries_, [&](const auto& entry) { return ascii_lower(entry.first) == ascii_lower(name); });
  add(std::move(name), std::move(value));
}

std::optional<std::string> Headers::find(std::string_view name) const {
  std::optional<std::string> joined;
  for (const auto& [key, value] : entries_) {
    if (key.size() == name.size() && ascii_lower(key) == ascii_lower(name)) {
      joined = joined ? *joined + ", " + value : value;
    }
  }
  return joined;
}

std::unique_ptr<Client> make_client() { return std::make_unique<CurlClient>(); }

}  // namespace tarn::http
