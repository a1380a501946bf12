#include "scheduler/runner.h"

#include <map>
#include <mutex>

#include "base/child.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

namespace tarn::scheduler {
namespace {

// Runs that are seconds apart mostly bring nothing, and would bury all else in the log.
Status log_news(const std::string& output) {
  const Json results = TRY(parse_json(output));
  for (const Json& run : results.is_array() ? results : Json::array({results})) {
    const std::int64_t rows = optional_key<std::int64_t>(run, "rows").value_or(0);
    const std::int64_t rejects = run.at("rejects");
    if (run.at("loaded") != true || rows + rejects == 0) continue;
    log::info("{} {}: {}{}", run.at("pipeline").get<std::string>(), run.at("slot").get<std::string>(),
              count_of(rows, "row"), rejects > 0 ? ", " + count_of(rejects, "reject") : "");
  }
  return {};
}

class ChildRunner final : public Runner {
 public:
  explicit ChildRunner(const Project& project) : project_(project) {}

  Status run(const std::string& pipeline, const RunRequest& request, const std::stop_token& stop) override {
    if (!request.slot) return log_news(TRY(start(pipeline, {"run", pipeline, "--json"}, stop)));
    std::vector<std::string> arguments{"run", pipeline, "--slot", format_timestamp(*request.slot)};
    if (request.until) {
      arguments.append_range(std::vector<std::string>{"--until", format_timestamp(*request.until)});
    }
    if (request.recrawl) arguments.emplace_back("--recrawl");
    log::info("{}", trim(TRY(start(pipeline, arguments, stop))));
    return {};
  }

  Status maintain(const std::stop_token& stop) override {
    log::info("maintenance: {}", split(trim(TRY(start("maintenance", {"maintain"}, stop))), '\n').back());
    return {};
  }

  Status back_up(const std::stop_token& stop) override {
    log::info("backup: {}", split(trim(TRY(start("backup", {"backup"}, stop))), '\n').front());
    return {};
  }

 private:
  Result<std::string> start(const std::string& label, const std::vector<std::string>& arguments,
                            const std::stop_token& stop) const {
    ChildCommand command{.arguments = {"-C", project_.folder},
                         .label = label,
                         .timeout = project_.scheduler.run_timeout,
                         .stop = stop};
    command.arguments.append_range(arguments);
    return run_child(command);
  }

  const Project& project_;
};

}  // namespace

std::unique_ptr<Runner> make_child_runner(const Project& project) {
  return std::make_unique<ChildRunner>(project);
}

StaleElsewhere stale_in_child(const Project& project, std::stop_token stop) {
  using Steady = std::chrono::steady_clock;
  struct Failures {
    std::mutex mutex;
    std::map<std::string, std::pair<Steady::time_point, Error>> last;
  };
  return [&project, stop = std::move(stop), failures = std::make_shared<Failures>()](
             const Pipeline& pipeline, const std::string& commit) -> Result<Ranges> {
    constexpr std::chrono::minutes kMaxLength(2);
    // Its caller waits, so one that has been slow to fail is not tried again at once.
    const std::scoped_lock lock(failures->mutex);
    const auto start = Steady::now();
    if (const auto& [until, error] = failures->last[pipeline.name]; start < until)
      return std::unexpected(error);
    const auto output =
        run_child({.arguments = {"-C", project.folder, "__stale", pipeline.name, "--ref", commit},
                   .timeout = kMaxLength,
                   .stop = stop});
    if (!output)
      failures->last[pipeline.name] = {Steady::now() + 10 * (Steady::now() - start), output.error()};
    return Ranges::parse(trim(TRY(output)));
  };
}

}  // namespace tarn::scheduler
