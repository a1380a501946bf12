#include "server/server.h"

#include <unistd.h>

#include <array>

#include "base/log.h"
#include "scheduler/runner.h"
#include "server/app.h"

namespace tarn::server {
namespace {

constexpr auto kUrlKey = "server url";

// An address that stands for all of the machine's is none that a client can use.
http::Address as_clients_see(http::Address address) {
  std::array<char, 256> name{};
  if ((address.host == "0.0.0.0" || address.host == "::") && gethostname(name.data(), name.size() - 1) == 0) {
    address.host = name.data();
  }
  return address;
}

}  // namespace

Result<std::unique_ptr<Server>> Server::start(const Lake& lake, scheduler::PipelineFiles& files,
                                              const http::ServerSettings& settings, bool is_scheduling) {
  const TokenStore tokens = TRY(TokenStore::open(lake.runs.database()));
  const bool is_exposed = !settings.address.is_loopback();
  const bool is_tls = !settings.certificate_file.empty();
  if (is_exposed && TRY(tokens.list()).empty()) {
    return fail(
        ErrorKind::kUsage,
        "{} is not loopback, so clients need tokens; first make one with `tarn token NAME --role admin`",
        settings.address.host);
  }
  if (is_exposed && !is_tls) {
    log::warn("without --tls-cert, or a proxy that adds TLS, tokens cross the network in the clear");
  }

  auto server = std::make_unique<Server>();
  server->store_ = lake.table_store();
  if (lake.builtin) server->catalog_ = std::make_unique<BuiltinCatalog>(*lake.builtin, *server->store_);
  Lake confined = lake.through(*server->store_, lake.builtin ? *server->catalog_ : lake.catalog);
  confined.builtin = server->catalog_.get();
  server->health_ = std::make_unique<scheduler::HealthCheck>(
      lake, scheduler::stale_in_child(lake.project, server->stop_.get_token()),
      std::chrono::milliseconds(500));
  server->app_ = std::make_unique<App>(Services{confined, lake, tokens, files, *server->health_,
                                                server->stop_.get_token(), is_tls, is_scheduling},
                                       is_exposed);

  App& app = *server->app_;
  server->listener_ = TRY(http::Server::start(
      settings, [&app](const http::Incoming& request) { return app.answer(request); },
      [&app](const http::Incoming& request, int status, std::string message) {
        return app.refusal(request, {status, "", std::move(message)});
      }));
  server->url_ =
      fmt::format("{}://{}", is_tls ? "https" : "http", as_clients_see(server->listener_->address()).text());
  TRY(lake.runs.set(kUrlKey, server->url_));
  return server;
}

Server::~Server() { stop_.request_stop(); }

Result<std::string> last_url(const Lake& lake) {
  const std::string url = TRY(lake.runs.value(kUrlKey));
  return url.empty() ? fmt::format("http://{}", kUsualAddress) : url;
}

}  // namespace tarn::server
