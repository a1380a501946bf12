#include "query/s3_reading.h"

#include <dlfcn.h>

#include <arrow-adbc/adbc.h>

#include <algorithm>
#include <filesystem>

#include "base/hash.h"
#include "storage/s3_store.h"

namespace tarn::query {
namespace {

// The extension is installed beside the libraries, and loaded by its path so that nothing is downloaded.
Status load_httpfs(Connection& connection) {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&AdbcDatabaseNew), &library);
  const TextRow build = TRY(connection.fetch("SELECT version(), platform FROM pragma_platform()")).at(0);
  const std::filesystem::path path = std::filesystem::path(library.dli_fname).parent_path() / ".." /
                                     "duckdb" / "extensions" / *build[0] / *build[1] /
                                     "httpfs.duckdb_extension";
  TRY(within("SQL over S3 needs the package duckdb-extension-httpfs",
             connection.execute("LOAD " + quote_text(path.string()))));
  // It copies keys from the environment into settings, which any query could read. In compatibility mode an
  // object's key is taken literally, and not as a glob or with a query string; a secret cannot turn that on.
  return connection.execute(
      "SET GLOBAL s3_access_key_id = ''; SET GLOBAL s3_secret_access_key = ''; SET GLOBAL s3_session_token = "
      "''; "
      "SET GLOBAL http_retries = 5; SET GLOBAL s3_url_compatibility_mode = true; "
      "SET GLOBAL enable_external_file_cache = true");
}

}  // namespace

Status allow_reading(Connection& connection, ObjectStore& store, const std::string& location) {
  const auto access = TRY(store.access_to(location));
  if (!access) return {};
  TRY(load_httpfs(connection));
  const S3Endpoint& endpoint = access->endpoint;
  if (!endpoint.ca_file.empty()) {
    TRY(connection.execute("SET GLOBAL ca_cert_file = " + quote_text(endpoint.ca_file)));
  }
  std::string options = fmt::format(
      "TYPE s3, KEY_ID {}, SECRET {}, SESSION_TOKEN {}, REGION {}, URL_STYLE '{}'",
      quote_text(access->access_key), quote_text(access->secret_key), quote_text(access->session_token),
      quote_text(endpoint.region), endpoint.path_style ? "path" : "vhost");
  if (!endpoint.url.empty()) {
    options += fmt::format(", ENDPOINT {}, USE_SSL {}",
                           quote_text(endpoint.url.substr(endpoint.url.find("://") + 3)),
                           endpoint.url.starts_with("https:"));
  }
  // The first also serves for files that are outside their table's folder.
  const Status made = connection.execute(
      fmt::format("CREATE SECRET IF NOT EXISTS usual ({0}); CREATE OR REPLACE SECRET s{1:x} ({0}, SCOPE {2})",
                  options, fingerprint(location), quote_text(location)));
  if (!made) return fail("DuckDB refused the settings under `s3`");  // its own message would quote the keys
  return {};
}

Status allow_s3_globs(Connection& connection) {
  // A scalar, since listing the settings would slow every query down.
  if (!connection.execute("SELECT current_setting('s3_url_compatibility_mode')")) return {};  // no httpfs
  return connection.execute("SET GLOBAL s3_url_compatibility_mode = false");
}

Status keep_s3_names_literal(Connection& connection, const iceberg::Scan& scan) {
  const auto looks_like_glob = [](const iceberg::LiveFile& file) {
    return is_s3(file.path) && file.path.find_first_of("*?[") != std::string::npos;
  };
  if (std::ranges::none_of(scan.data, looks_like_glob) &&
      std::ranges::none_of(scan.deletes, looks_like_glob)) {
    return {};
  }
  return connection.execute("SET GLOBAL s3_url_compatibility_mode = true");
}

}  // namespace tarn::query
