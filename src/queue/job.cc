#include "queue/job.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/json.h"
#include "base/secret.h"
#include "base/text.h"

namespace tarn::queue {
namespace {

constexpr std::size_t kMaxRunIdLength = 200;
constexpr std::array<std::string_view, 5> kStates{"queued", "running", "postponed", "finished", "failed"};

// It may become a folder's name. Airflow's run ids fit.
bool is_run_id(std::string_view id) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) || std::string_view("_.:+=@-").contains(static_cast<char>(c));
  };
  return !id.empty() && id.size() <= kMaxRunIdLength && std::isalnum(static_cast<unsigned char>(id[0])) &&
         std::ranges::all_of(id, is_allowed);
}

Result<std::optional<Timestamp>> time_at(const Json& json, const char* key) {
  const auto text = optional_key<std::string>(json, key);
  if (!text) return std::nullopt;
  return TRY(within(key, parse_timestamp(*text)));
}

Result<Job> decode_job(const Json& json) {
  Job job{.run_id = json.at("run_id"),
          .endpoint = json.at("endpoint"),
          .s3_path = optional_key<std::string>(json, "s3_path").value_or(""),
          .slot = TRY(time_at(json, "slot")),
          .force = json.value("force", false),
          .slot_end = TRY(time_at(json, "slot_end"))};
  if (!is_run_id(job.run_id)) {
    return fail("a run_id is up to {} letters, digits and _.:+=@-, and starts with a letter or a digit",
                kMaxRunIdLength);
  }
  const Json& params = elements(json, "params");
  if (!params.is_null() && !params.is_object()) return fail("`params` is an object");
  for (const auto& item : params.items()) {
    const Json& value = item.value();
    if (value.is_structured() || value.is_null()) {
      return fail("the parameter `{}` is not text, a number or a boolean", excerpt(item.key()));
    }
    job.params.emplace_back(item.key(), value.is_string() ? value.get<std::string>() : dump(value));
  }
  if (const auto links = optional_key<Json>(json, "links")) {
    job.links = {links->at("previous"), links->at("repeats"), links->at("parent"),
                 links->value("later_parents", std::vector<std::string>()), links->value("extends", "")};
    for (const Json& stream : elements(*links, "streams"))
      job.links->streams.push_back({stream.at("pipeline"), stream.at("previous"), stream.at("may_stay")});
  }
  return job;
}

}  // namespace

Result<Job> Job::parse(std::string_view text) {
  auto job = read_json(text, decode_job);
  if (job) return job;
  return fail(ErrorKind::kUsage, "this is no job of the form {{run_id, endpoint, params, s3_path, slot}}: {}",
              excerpt(job.error().message, 300));
}

std::string Job::text() const {
  Json json{{"run_id", run_id}, {"endpoint", endpoint}, {"params", Json::object()}};
  for (const auto& [name, value] : params) json["params"][name] = value;
  if (!s3_path.empty()) json["s3_path"] = s3_path;
  if (slot) json["slot"] = format_timestamp(*slot);
  if (slot_end) json["slot_end"] = format_timestamp(*slot_end);
  if (force) json["force"] = true;
  if (links) {
    json["links"] = {{"previous", links->previous}, {"repeats", links->repeats}, {"parent", links->parent}};
    if (!links->later_parents.empty()) json["links"]["later_parents"] = links->later_parents;
    if (!links->extends.empty()) json["links"]["extends"] = links->extends;
    for (const auto& [pipeline, previous, may_stay] : links->streams)
      json["links"]["streams"].push_back(
          {{"pipeline", pipeline}, {"previous", previous}, {"may_stay", may_stay}});
  }
  return dump(json);
}

Result<JobStatus> JobStatus::parse(std::string_view text) {
  return read_json(text, [](const Json& json) -> Result<JobStatus> {
    const auto index = std::ranges::find(kStates, json.at("status").get<std::string>()) - kStates.begin();
    if (index == std::ssize(kStates)) {
      return fail("a job has the unknown status {}", excerpt(dump(json.at("status"))));
    }
    return JobStatus{static_cast<State>(index), json.value("worker_id", ""), json.value("s3_path", ""),
                     json.value("error", ""),   json.value("misuse", false), TRY(time_at(json, "resume_at"))};
  });
}

std::string JobStatus::text() const {
  Json json{{"status", kStates[std::to_underlying(state)]}};
  if (!worker_id.empty()) json["worker_id"] = worker_id;
  if (!s3_path.empty()) json["s3_path"] = s3_path;
  if (!error.empty()) json["error"] = redact(error);
  if (is_misuse) json["misuse"] = true;
  if (resume_at) json["resume_at"] = format_timestamp(*resume_at);
  return dump(json);
}

}  // namespace tarn::queue
