#pragma once

#include <map>
#include <string>
#include <vector>

#include "budget/ledger.h"
#include "catalog/rest_settings.h"
#include "project/file_cache.h"
#include "project/pipeline.h"
#include "queue/job_queue.h"
#include "storage/s3_store.h"
#include "table/mode/shared_merge.h"

namespace tarn {

// `tarn import` runs as a pipeline of this name and its table's.
constexpr std::string_view kImportPrefix = "import.";

// Lies in a project's folder until `tarn restore` has filled it.
constexpr auto kRestoringFile = ".tarn-restoring";

// The one of STEM.yaml and STEM.yml that exists, relative to the folder; empty if neither does.
Result<std::string> find_yaml_file(const std::string& folder, const std::string& stem);

bool is_pipeline_name(std::string_view name);
inline bool is_import(std::string_view name) { return name.starts_with(kImportPrefix); }

struct SchedulerSettings {
  std::size_t workers = 4;
  Duration retry_delay = std::chrono::seconds(30);  // the first; it doubles six times
  Duration give_up_after = std::chrono::days(7);
  Duration run_timeout = std::chrono::hours(6);
  std::optional<Schedule> maintenance;
};

struct BackupSettings {
  std::string target;  // a URI; empty if there is none
  std::optional<Schedule> schedule;
  std::int64_t keep = 7;         // the newest backups at a target
  std::optional<S3Settings> s3;  // the lake's own, if none
};

// Someone who is sent JSON.
struct Receiver {
  SecretText url;
  std::optional<SecretText> token;
};

struct SparkSettings {
  std::string master;  // that of Spark's own configuration, if empty
  std::string tarn;    // this program's path on the executors; the same as here, if empty
  std::string submit = "spark-submit";
  std::map<std::string, std::string> conf;
};

// A project folder: tarn.yaml, with its defaults filled in, and pipelines/. Errors are kUsage.
struct Project {
  std::string folder;     // absolute
  std::string warehouse;  // a URI
  std::string state;      // the path of the SQLite file, or a PostgreSQL URL
  S3Settings s3;
  std::optional<RestSettings> catalog;        // the built-in one, if none
  std::optional<queue::QueueSettings> queue;  // crawls run in process, if none
  std::optional<SparkSettings> spark;
  std::vector<budget::Limit> limits;
  Duration retention = std::chrono::days(30);  // how long old versions of tables stay readable
  Duration gc_grace = std::chrono::days(3);
  SchedulerSettings scheduler;
  BackupSettings backup;
  std::optional<Receiver> webhook;
  std::optional<Receiver> lineage;
  std::string lineage_namespace = "tarn";

  bool has_file = false;  // tarn.yaml
  std::shared_ptr<FileCache> files = std::make_shared<FileCache>();

  // `settings_file` stands in for tarn.yaml, if it is given.
  static Result<Project> open(const std::string& folder, const std::string& settings_file = "");
  std::string name() const { return folder.substr(folder.rfind('/') + 1); }
  bool has_postgres() const { return state.starts_with("postgresql://") || state.starts_with("postgres://"); }

  // The path within the warehouse of a folder that someone else has named. kUsage unless it is under raw/.
  Result<std::string> raw_folder(std::string_view uri) const;

  // Each file's, or those of its streams. A file whose streams cannot be told stands for them under its own
  // name.
  Result<std::vector<std::string>> pipeline_names() const;
  // The same, each with text that changes whenever the pipeline may have.
  Result<std::map<std::string, std::string>> pipeline_versions() const;

  // The pipelines of the file of this name: its leader if it has one, and its streams in its order. For any
  // other name, the name itself.
  std::vector<std::string> pipelines_of(const std::string& name) const;
  // The streams of a leader. Those that its source no longer has are left out.
  std::vector<Result<Pipeline>> streams_of(const Pipeline& leader) const;

  // The file that has the pipeline, or may have it and is broken. Relative to the project; empty if there is
  // none.
  Result<std::string> pipeline_file(const std::string& name) const;
  // Whether no file has the pipeline, as also when the file of its name has come to have streams.
  Result<bool> is_retired(const std::string& name) const;
  // Whether the name is not that of a file, but of a stream in one.
  Result<bool> is_stream(const std::string& name) const;
  // FILE of a stream FILE.STREAM; any other name as it is.
  std::string file_name_of(const std::string& name) const {
    return is_stream(name).value_or(false) ? name.substr(0, name.rfind('.')) : name;
  }

  // What the pipeline is read from.
  Result<YamlNode> pipeline_keys(const std::string& name) const;
  Result<Pipeline> pipeline(const std::string& name) const;

  // For a file whose source names its streams, given by its own name or as FILE.STREAM; none for any other.
  struct Discoverer {
    Pipeline pipeline;   // whose source is to be asked
    std::string source;  // as in DiscoveryRecord
    std::shared_ptr<const DiscoveryRecord> last;
  };
  Result<std::optional<Discoverer>> discoverer(const std::string& name) const;

  // The project must outlive the result.
  SharedTable shared_table(const TableName& table) const;
};

}  // namespace tarn
