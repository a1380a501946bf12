#include "spark/submit.h"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "base/child.h"
#include "base/log.h"
#include "base/posix.h"
#include "base/text.h"
#include "storage/local_store.h"

namespace tarn {
namespace {

namespace fs = std::filesystem;

constexpr auto kJobScript = std::to_array<unsigned char>({
#embed "spark_job.py"
});

}  // namespace

Result<Json> run_on_spark(const Project& project, const Json& request) {
  const SparkSettings settings = project.spark.value_or(SparkSettings());
  TemporaryFolder folder;
  TRY(folder.make());
  // The request holds the store's keys, so it is in a file that no crash can leave behind.
  const Descriptor nameless = TRY(Descriptor::scratch());
  TRY(nameless.write_at(0, dump(request)));
  const std::array files{folder.file("spark_job.py"),
                         fmt::format("/proc/{}/fd/{}", getpid(), nameless.number()),
                         folder.file("response.json")};
  const auto store = make_local_store();
  TRY(store->put(file_uri(files[0]), std::string(kJobScript.begin(), kJobScript.end())));

  ChildCommand command{.arguments = {"--deploy-mode", "client"},
                       .label = log::shows(log::Level::kDebug) ? "spark" : "",
                       .timeout = project.scheduler.run_timeout,
                       .program = settings.submit};
  if (!settings.master.empty()) {
    command.arguments.append_range(std::array<std::string, 2>{"--master", settings.master});
  }
  for (const auto& [key, value] : settings.conf) {
    command.arguments.append_range(std::array<std::string, 2>{"--conf", fmt::format("{}={}", key, value)});
  }
  command.arguments.append_range(files);
  const auto ran = run_child(command);
  if (failed_with(ran, ErrorKind::kNotFound)) {
    return fail(ErrorKind::kUsage,
                "{}; install Spark, or give the path of its spark-submit as spark.submit in tarn.yaml",
                ran.error().message);
  }
  const auto text = TRY(store->get_if_exists(file_uri(files[2])));
  if (!text) {
    return fail("spark-submit ended without an answer: {}; --verbose shows its log",
                ran ? "" : excerpt(ran.error().message, 500));
  }
  Json response = TRY(parse_json(*text));
  if (const Json& error = elements(response, "error"); error.is_string()) {
    return fail("{}", printable(error.get<std::string>()));
  }
  return response;
}

std::string tarn_on_executors(const Project& project) {
  if (project.spark && !project.spark->tarn.empty()) return project.spark->tarn;
  std::error_code ignored;
  return fs::read_symlink("/proc/self/exe", ignored);
}

Result<Json> encode_access(ObjectStore& store, const std::string& uri) {
  const auto access = TRY(store.access_to(uri));
  if (!access) return Json();
  return Json{{"endpoint", access->endpoint.url},          {"region", access->endpoint.region},
              {"path_style", access->endpoint.path_style}, {"access_key", access->access_key},
              {"secret_key", access->secret_key},          {"session_token", access->session_token}};
}

S3Access decode_access(const Json& json) {
  return {{json.at("endpoint"), json.at("region"), json.at("path_style")},
          json.at("access_key"),
          json.at("secret_key"),
          json.at("session_token")};
}

}  // namespace tarn
