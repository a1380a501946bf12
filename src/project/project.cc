#include "project/project.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/text.h"
#include "config/values.h"
#include "project/backends_file.h"

namespace tarn {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

Status read_limits(const YamlNode& host, std::vector<budget::Limit>& limits) {
  const std::string key = TRY(host.here(SecretText{host.key()}.reveal()));
  const auto url = http::Url::parse("http://" + key);
  if (!url || key.contains("://") || key.contains('*') || !url->query.empty()) {
    return host.error("expected HOST, HOST:PORT, or either with a path, as in api.example.com/v3");
  }
  const bool has_port = key.substr(0, key.find('/')).ends_with(fmt::format(":{}", url->port));
  if (!host) return host.error("give a `budget` and a `per`");
  for (const YamlNode& node : host.items()) {
    TRY(node.allow({"budget", "per", "used_header", "remaining_header", "reset_header"}));
    limits.push_back({url->host, has_port ? url->port : 0, url->path, TRY(node["budget"].integer(1)),
                      TRY(node["per"].duration(1ms))});
    for (const auto& [name, member] : {std::pair{"used_header", &budget::Limit::used_header},
                                       {"remaining_header", &budget::Limit::remaining_header},
                                       {"reset_header", &budget::Limit::reset_header}}) {
      if (node[name]) limits.back().*member = TRY(read_header_name(node[name], TRY(node[name].text())));
    }
  }
  return {};
}

Result<SchedulerSettings> read_scheduler(const YamlNode& scheduler) {
  TRY(scheduler.allow({"workers", "retry_delay", "give_up_after", "run_timeout", "upkeep"}));
  SchedulerSettings settings;
  if (const auto node = scheduler["workers"]) settings.workers = TRY(node.integer(1, 256));
  if (const auto node = scheduler["retry_delay"]) settings.retry_delay = TRY(node.duration(1ms));
  if (const auto node = scheduler["give_up_after"]) settings.give_up_after = TRY(node.duration(1ms));
  if (const auto node = scheduler["run_timeout"]) settings.run_timeout = TRY(node.duration(1ms));
  const std::string maintenance = scheduler["upkeep"] ? TRY(scheduler["upkeep"].text()) : "17 3 * * *";
  if (maintenance != "off" && maintenance != "false") {
    settings.maintenance = TRY(scheduler["upkeep"].here(Schedule::parse(maintenance)));
  }
  return settings;
}

Result<Receiver> read_receiver(const YamlNode& node) {
  Receiver receiver{TRY(node.secret(Secrecy::kCredential))};
  if (!receiver.url.has_references() && !http::Url::parse(receiver.url.source)) {
    return node.error("expected an http or https URL");
  }
  return receiver;
}

Status read_receivers(const YamlNode& file, Project& project) {
  TRY(file["alerts"].allow({"webhook"}));
  if (const auto node = file["alerts"]["webhook"]) project.webhook = TRY(read_receiver(node));
  const YamlNode lineage = file["openlineage"];
  TRY(lineage.allow({"url", "namespace", "token"}));
  if (!lineage) return {};
  project.lineage = TRY(read_receiver(lineage["url"]));
  if (lineage["token"]) project.lineage->token = TRY(lineage["token"].secret(Secrecy::kCredential));
  if (lineage["namespace"]) project.lineage_namespace = TRY(lineage["namespace"].text());
  return {};
}

}  // namespace

Result<std::string> find_yaml_file(const std::string& folder, const std::string& stem) {
  std::error_code ignored;
  const bool has_yaml = fs::exists(fs::path(folder) / (stem + ".yaml"), ignored);
  const bool has_yml = fs::exists(fs::path(folder) / (stem + ".yml"), ignored);
  if (has_yaml && has_yml) return fail(ErrorKind::kUsage, "both {0}.yaml and {0}.yml exist; keep one", stem);
  if (has_yml) return stem + ".yml";
  return has_yaml ? stem + ".yaml" : "";
}

bool is_pipeline_name(std::string_view name) {
  return !name.empty() && name.size() <= 128 && std::isalnum(static_cast<unsigned char>(name[0])) &&
         !name.starts_with(kImportPrefix) && std::ranges::all_of(name, [](unsigned char c) {
           return std::isalnum(c) || c == '_' || c == '-' || c == '.';
         });
}

Result<Project> Project::open(const std::string& folder, const std::string& settings_file) {
  std::error_code error;
  Project project{fs::canonical(folder, error)};
  if (error || !fs::is_directory(project.folder, error)) {
    return fail(ErrorKind::kUsage, "there is no folder {}", folder);
  }

  if (settings_file.empty() && fs::exists(project.folder / fs::path(kRestoringFile), error)) {
    return fail(ErrorKind::kUsage, "the restore into {} has not finished; run the same `tarn restore` again",
                project.folder);
  }

  const std::string name =
      settings_file.empty() ? TRY(find_yaml_file(project.folder, "tarn")) : settings_file;
  // As for an import, a file may be named from the project's folder or from the current one.
  const fs::path path = fs::exists(project.folder / fs::path(name), error) ? project.folder / fs::path(name)
                                                                           : fs::absolute(name, error);
  if (!fs::exists(path, error) && !settings_file.empty()) {
    return fail(ErrorKind::kUsage, "there is no file {}", name);
  }
  const YamlNode file = name.empty() ? YamlNode::empty() : TRY(YamlNode::load(path, name, project.folder));
  project.has_file = !name.empty();
  TRY(file.allow({"warehouse", "s3", "state", "catalog", "queue", "spark", "limits", "retention", "gc",
                  "scheduler", "alerts", "openlineage", "backup"}));
  TRY(read_backends(file, project));
  for (const YamlNode& host : TRY(file["limits"].entries())) TRY(read_limits(host, project.limits));
  if (const auto node = file["retention"]) project.retention = TRY(node.duration());
  TRY(file["gc"].allow({"grace"}));
  if (const auto node = file["gc"]["grace"]) project.gc_grace = TRY(node.duration());
  project.scheduler = TRY(read_scheduler(file["scheduler"]));
  TRY(read_receivers(file, project));
  return project;
}

Result<std::string> Project::raw_folder(std::string_view uri) const {
  if (uri.ends_with('/')) uri.remove_suffix(1);
  std::string path(uri.substr(std::min(uri.size(), warehouse.size() + 1)));
  const auto is_odd = [](std::string_view part) { return part.empty() || part == "." || part == ".."; };
  if (uri.starts_with(warehouse + "/raw/") && printable(path) == path &&
      std::ranges::none_of(split(path, '/'), is_odd)) {
    return path;
  }
  return fail(ErrorKind::kUsage, "`{}` is no folder under {}/raw/", excerpt(uri, 300), warehouse);
}

}  // namespace tarn
