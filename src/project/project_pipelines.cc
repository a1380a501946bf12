// Finding a project's pipelines in its files.

#include <algorithm>
#include <filesystem>
#include <limits>
#include <ranges>
#include <set>
#include <utility>
#include "base/hash.h"
#include "base/text.h"
#include "project/pipeline_file.h"
#include "project/project.h"
#include "project/streams.h"

namespace tarn {
namespace {

namespace fs = std::filesystem;

Result<std::set<std::string>> file_names(const std::string& folder) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(fs::path(folder) / "pipelines", error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if ((path.extension() == ".yaml" || path.extension() == ".yml") &&
        !path.filename().string().starts_with('.')) {
      names.insert(path.stem());
    }
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return fail("cannot list {}/pipelines: {}", folder, error.message());
  }
  return names;
}

// One file in pipelines/, as it is now.
struct ReadFile {
  std::string name;
  std::string path;  // empty if there is none
  std::string version;
  Result<YamlNode> root = YamlNode::empty();
  Result<std::vector<std::string>> streams;  // the error may also be that of the file as a whole
  std::shared_ptr<const DiscoveryRecord> discovery;
  bool discovers = false;
  bool leads = false;

  bool lists(const std::string& stream) const { return streams && std::ranges::contains(*streams, stream); }
  bool awaits_discovery() const { return discovers && !discovery; }

  std::vector<std::string> pipelines() const {
    if (!streams || streams->empty() || awaits_discovery()) return {name};
    std::vector<std::string> all;
    if (leads) all.push_back(name);
    for (const std::string& stream : *streams) all.push_back(name + "." + stream);
    return all;
  }
};

Result<std::vector<std::string>> read_streams(const Project& project, ReadFile& file, bool is_urgent) {
  const YamlNode root = TRY(std::as_const(file.root));
  if (!has_streams(root)) return {};
  file.discovers = has_discovered_streams(root);
  if (file.discovers && !project.warehouse.empty())
    file.discovery = TRY(
        project.files->discovery(DiscoveryRecord::uri(project.warehouse, file.name), project.s3, is_urgent));
  file.leads = has_leader(root);
  if (file.discovery) file.version += format_timestamp(file.discovery->time);
  const std::vector<std::string> discovered =
      file.discovery ? file.discovery->names() : std::vector<std::string>();
  auto names = TRY(stream_names(root, discovered));
  if (!names.empty() || file.awaits_discovery()) return names;
  return root["streams"].error("this leaves no stream{}",
                               discovered.empty() ? "" : " of " + some_of(discovered));
}

ReadFile read_file(const Project& project, const std::string& name, bool is_urgent = false) {
  ReadFile file{name};
  if (name.empty() || name.contains('/') || name.starts_with('.')) return file;
  const auto path = find_yaml_file(project.folder, "pipelines/" + name);
  file.path = path.value_or("pipelines/" + name + ".yaml");
  if (file.path.empty()) return file;
  if (path) {
    FileCache::File read = project.files->file(project.folder, file.path);
    file.root = std::move(read.root);
    file.version = std::move(read.version);
  } else {
    file.root = std::unexpected(path.error());
  }
  file.streams = read_streams(project, file, is_urgent);
  return file;
}

// Where a pipeline is.
struct Location {
  ReadFile file;
  std::string stream;
};

// The file's path is empty if no file has it.
Result<Location> locate(const Project& project, const std::string& name) {
  ReadFile own = read_file(project, name);
  const std::size_t dot = name.rfind('.');
  if (dot == std::string::npos) return Location{std::move(own)};
  const std::string stream = name.substr(dot + 1);
  ReadFile shared = read_file(project, name.substr(0, dot));
  if (shared.discovers && !shared.lists(stream)) shared = read_file(project, shared.name, true);
  if (!own.path.empty() && shared.lists(stream)) {
    return fail(ErrorKind::kUsage, "{} and the stream {} of {} would both be the pipeline {}; rename one",
                own.path, stream, shared.path, name);
  }
  const bool may_have_it = shared.lists(stream) || !shared.streams || shared.awaits_discovery();
  return own.path.empty() && may_have_it ? Location{std::move(shared), stream} : Location{std::move(own)};
}

Result<Location> find(const Project& project, const std::string& name) {
  Location found = TRY(locate(project, name));
  if (found.file.path.empty()) {
    const auto names = TRY(project.pipeline_names());
    const std::string stem = fs::path(name).stem();
    if (const ReadFile file = read_file(project, stem);
        file.streams && !file.streams->empty() && !name.ends_with(".yaml")) {
      const std::string stream = name.substr(stem.size() + 1);
      return fail(ErrorKind::kUsage, "{} has no stream `{}`{}", file.path, excerpt(stream),
                  suggestion(stream, *file.streams));
    }
    return fail(ErrorKind::kUsage, "there is no pipelines/{}.yaml in {}{}", excerpt(name), project.folder,
                suggestion(stem, names));
  }
  if (!is_pipeline_name(name)) {
    return fail(ErrorKind::kUsage,
                "{}: a pipeline's name is up to 128 letters, digits, _, - and dots, and does not start with "
                "`{}`; rename the file",
                printable(found.file.path), kImportPrefix);
  }
  if (!found.file.streams) return std::unexpected(found.file.streams.error());
  return found;
}

Result<YamlNode> keys_at(const Location& at) {
  if (!at.stream.empty()) return stream_keys(*at.file.root, at.stream);
  return at.file.discovers ? discovery_keys(*at.file.root) : *at.file.root;
}

// Until its source has been asked, a file is checked as far as it can be, and stands for its streams.
Result<Pipeline> read_undiscovered(const ReadFile& file) {
  for (const std::string& stream :
       file.streams->empty() ? std::vector<std::string>{"stream"} : *file.streams) {
    const YamlNode keys = TRY(stream_keys(*file.root, stream));
    TRY(read_pipeline(file.streams->empty() ? YamlNode::root(file.root->file(), keys.tree()) : keys,
                      file.name + "." + stream, {file.name, stream}));
  }
  Pipeline pipeline = TRY(read_pipeline(discovery_keys(*file.root), file.name));
  pipeline.awaits_discovery = true;
  return pipeline;
}

Status check_is_discovered(const Location& at, const StreamOfFile& stream) {
  const YamlNode listed = (*at.file.root)["streams"];
  if (!stream.discovery)
    return listed.error("the source has not been asked for its streams yet; run `tarn run {}`", stream.file);
  if (std::ranges::contains(at.file.discovery->gone, stream.name)) {
    return listed.error(
        "the source no longer has the stream {0}; if that is right, leave it out with `{0}: false`",
        stream.name);
  }
  if (!stream.discovered()) {
    return listed[stream.name].error("the source has no stream `{}`{}", stream.name,
                                     suggestion(stream.name, at.file.discovery->names()));
  }
  return {};
}

// Streams that a source has named, or that would replace each other's rows, share a table only if they say
// so.
Status check_has_own_table(const ReadFile& file, const Pipeline& pipeline, const YamlNode& keys) {
  const auto name_in = [](const YamlNode& root) {
    return root["table"].is_map() ? root["table"]["name"] : root["table"];
  };
  const auto inherits = [&](const YamlNode& root) {
    return name_in(root).tree() == name_in(*file.root).tree();
  };
  if (!pipeline.table || !inherits(keys) || (pipeline.table->mode->only_appends && !file.discovers))
    return {};
  for (const std::string& other : *file.streams) {
    if (other == pipeline.stream || !stream_keys(*file.root, other).transform(inherits).value_or(false))
      continue;
    return name_in(keys).error(
        "every stream would go into this table; put {{{{ stream }}}} in its name, or if they are meant to "
        "share it, name it in each");
  }
  return {};
}

bool is_same(const YamlTree& one, const YamlTree& other) {
  return one.kind == other.kind && one.text == other.text &&
         std::ranges::equal(one.entries, other.entries, [](const auto& first, const auto& second) {
           return first.key == second.key && is_same(*first.value, *second.value);
         });
}

// One crawl serves all of a leader's streams.
Status check_follows_leader(const ReadFile& file, const SourceKind& kind, const YamlNode& keys) {
  const YamlNode& root = *file.root;
  std::vector<std::pair<YamlNode, YamlNode>> shared;
  for (const char* key : {"schedule", "timezone", "start", "delay"})
    shared.emplace_back(keys[key], root[key]);
  for (const std::string& key : kind.leader_keys)
    shared.emplace_back(keys["source"][kind.name][key], root["source"][kind.name][key]);
  for (const auto& [own, of_file] : shared) {
    if (!is_same(*own.tree(), *of_file.tree()))
      return own.error(
          "a file's tables are read together, and so share this; give this one a file of its own");
  }
  return {};
}

Result<Pipeline> read_at(const Location& at, const std::string& name) {
  const ReadFile& file = at.file;
  if (at.stream.empty() && file.awaits_discovery()) return read_undiscovered(file);
  if (at.stream.empty() && !file.streams->empty() && !file.leads)
    return fail(ErrorKind::kUsage, "{} has streams; name one of {}", file.path, some_of(file.pipelines()));
  const YamlNode keys = TRY(keys_at(at));
  const StreamOfFile stream{at.stream.empty() ? "" : file.name, at.stream,
                            file.discovery ? file.discovery->streams : nullptr};
  // A stream may have another kind of source than its file.
  if (!at.stream.empty() && has_discovered_streams(keys)) {
    if (!file.discovers)
      return keys["source"].error("a source that names its own streams needs a file of its own");
    TRY(check_is_discovered(at, stream));
  }
  Pipeline pipeline = TRY(read_pipeline(keys, name, stream));
  if (!at.stream.empty()) TRY(check_has_own_table(file, pipeline, keys));
  if (!pipeline.leader().empty()) {
    TRY(check_follows_leader(file, pipeline.source->kind, keys));
    // The file's own `paused` is its leader's, which can still be run by hand.
    if ((*file.root)["paused"].boolean().value_or(false)) pipeline.paused = false;
    if (pipeline.paused && pipeline.follows_log())
      return keys["paused"].error("a table's changes cannot be left out of a commit; pause the whole file");
  }
  return pipeline;
}

// The parent first. A broken file ends them, and shows when it is itself read.
std::vector<Pipeline> ancestors_of(const Project& project, const Pipeline& pipeline) {
  std::vector<Pipeline> all;
  for (std::string name = pipeline.parent();
       !name.empty() && !std::ranges::contains(all, name, &Pipeline::name);) {
    auto above = find(project, name).and_then([&](const Location& at) { return read_at(at, name); });
    if (!above) break;
    name = all.emplace_back(*std::move(above)).parent();
  }
  return all;
}

// Judged by a leap year.
bool fires_whenever(const Schedule& schedule, const Schedule& other) {
  if (schedule.text() == other.text() && schedule.time_zone() == other.time_zone()) return true;
  const auto slots = [](const Schedule& one) {
    const Timestamp from = std::chrono::sys_days(std::chrono::year(2024) / 1 / 1);
    return one.slots_between(from, from + std::chrono::days(366), std::numeric_limits<std::int64_t>::max());
  };
  return std::ranges::includes(slots(schedule), slots(other), {}, &Slot::start, &Slot::start);
}

// The slots of `@every` are those at which it happened to run, so no cron schedule can meet them.
Status check_keeps_pace(const Pipeline& child, const Pipeline& parent, const YamlNode& keys) {
  if (!child.schedule || child.is_continuous() == parent.is_continuous()) return {};
  if (child.is_continuous())
    return keys["schedule"].error("a for_each can have @every only if `{}` has it too", parent.name);
  return keys["schedule"].error("`{}` runs \"{}\", so this needs an @every schedule too, or none",
                                parent.name, parent.schedule->text());
}

// A for_each over a part of the items gets a part of the records.
Status check_gets_all_items(const Project& project, const Pipeline& pipeline, const YamlNode& keys) {
  const bool deletes_missing = pipeline.table && pipeline.table->delete_missing;
  if (!deletes_missing && !pipeline.schedule) return {};
  const std::vector<Pipeline> ancestors = ancestors_of(project, pipeline);
  if (!ancestors.empty()) TRY(check_keeps_pace(pipeline, ancestors[0], keys));
  for (const Pipeline& above : ancestors) {
    if (deletes_missing && above.crawls_only_parts()) {
      return keys["table"]["delete_missing"].error(
          "each crawl of `{}` has only a part of the items, so this would delete the rows of all others; use "
          "`delete_when`",
          above.name);
    }
    const auto& theirs = ancestors[0].schedule;
    if ((above.crawls_only_parts() || above.uses("slot.start")) && pipeline.schedule && theirs &&
        !pipeline.is_continuous() && !fires_whenever(*pipeline.schedule, *theirs)) {
      return keys["schedule"].error(
          "each crawl of `{}` has other items, and this would leave some crawls out; give it the same "
          "schedule, \"{}\" in {}",
          pipeline.parent(), theirs->text(), theirs->time_zone());
    }
  }
  return {};
}

Status check_parent(const Project& project, const Pipeline& pipeline, const YamlNode& keys) {
  const std::string& wanted = pipeline.parent();
  const YamlNode for_each = keys["source"][pipeline.source->kind.name]["for_each"];
  const auto at = locate(project, wanted);
  const bool is_file_of_streams = at && at->stream.empty() && at->file.streams && !at->file.streams->empty();
  if (wanted == pipeline.name || (at && at->file.path.empty()) || is_file_of_streams) {
    const std::string sibling = pipeline.file_name() + "." + wanted;
    const bool is_sibling = !pipeline.stream.empty() && project.is_stream(sibling).value_or(false);
    return (for_each["stream"] ? for_each["stream"] : for_each["pipeline"])
        .error("there is no other pipeline `{}`{}", excerpt(wanted),
               is_sibling ? fmt::format("; for a stream of this file, write `stream: {}`", wanted)
                          : suggestion(wanted, TRY(project.pipeline_names())));
  }
  return check_gets_all_items(project, pipeline, keys);
}

}  // namespace

Result<std::map<std::string, std::string>> Project::pipeline_versions() const {
  std::map<std::string, std::string> versions;
  for (const std::string& name : TRY(file_names(folder))) {
    const ReadFile file = read_file(*this, name);
    for (const std::string& pipeline : file.pipelines()) versions[pipeline] += file.version;
  }
  return versions;
}

Result<std::vector<std::string>> Project::pipeline_names() const {
  return std::vector(std::from_range, std::views::keys(TRY(pipeline_versions())));
}

std::vector<std::string> Project::pipelines_of(const std::string& name) const {
  return read_file(*this, name).pipelines();
}

std::vector<Result<Pipeline>> Project::streams_of(const Pipeline& leader) const {
  const ReadFile file = read_file(*this, leader.name);
  if (!file.streams) return {std::unexpected(file.streams.error())};
  std::vector<Result<Pipeline>> streams;
  for (const std::string& stream : *file.streams) {
    if (!file.discovery || std::ranges::contains(file.discovery->gone, stream)) continue;
    Result<Pipeline> one = read_at({file, stream}, leader.name + "." + stream);
    // Under its right name, the table would load without the keys that may keep some of it out.
    if (!one && !std::ranges::contains(file.discovery->names(), stream)) return {std::move(one)};
    if (!one || one->leader() == leader.name) streams.push_back(std::move(one));
  }
  return streams;
}

Result<std::string> Project::pipeline_file(const std::string& name) const {
  return TRY(locate(*this, name)).file.path;
}

Result<bool> Project::is_retired(const std::string& name) const {
  const Location at = TRY(locate(*this, name));
  return at.file.path.empty() || (at.stream.empty() && at.file.pipelines()[0] != name);
}

Result<bool> Project::is_stream(const std::string& name) const {
  return !TRY(locate(*this, name)).stream.empty();
}

Result<YamlNode> Project::pipeline_keys(const std::string& name) const {
  return keys_at(TRY(find(*this, name)));
}

Result<Pipeline> Project::pipeline(const std::string& name) const {
  const Location at = TRY(find(*this, name));
  Pipeline pipeline = TRY(read_at(at, name));
  if (!pipeline.parent().empty()) TRY(check_parent(*this, pipeline, TRY(keys_at(at))));
  return pipeline;
}

Result<std::optional<Project::Discoverer>> Project::discoverer(const std::string& name) const {
  ReadFile file = read_file(*this, name, true);
  if (file.path.empty()) file = read_file(*this, name.substr(0, name.rfind('.')), true);
  if (!file.discovers) return std::nullopt;
  if (!file.discovery) TRY(pipeline(file.name));
  const YamlNode keys = discovery_keys(*file.root);
  Pipeline asked = TRY(read_pipeline(keys, file.name));
  return Discoverer{std::move(asked), Checksum::of(TRY(keys["source"].json())), file.discovery};
}

SharedTable Project::shared_table(const TableName& table) const {
  return {folder, [this, table](const std::string& other) -> Result<std::optional<TableSettings>> {
            if (!is_pipeline_name(other) || TRY(pipeline_file(other)).empty()) return std::nullopt;
            const std::optional<TableSettings> settings = TRY(pipeline(other)).table;
            return settings && settings->name == table ? settings : std::nullopt;
          }};
}

}  // namespace tarn
