#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include "config/yaml_node.h"
#include "project/discovery_record.h"
#include "storage/s3_store.h"

namespace tarn {

// What is read of a project's pipeline files, and of what their sources have discovered, for as long as that
// stays the same. A file with hundreds of streams is asked about for each. Thread-safe.
class FileCache {
 public:
  struct File {
    Result<YamlNode> root;
    std::string version;  // changes whenever it is written
  };

  // `name` is from the project's folder.
  File file(const std::string& folder, const std::string& name);

  // Null if the source has not been asked. Unless `is_urgent`, what is on S3 may be a few seconds old.
  Result<std::shared_ptr<const DiscoveryRecord>> discovery(const std::string& uri, const S3Settings& s3,
                                                           bool is_urgent);

  // From now on this process takes `record` for the one at that URI; with `is_stored`, until another is
  // there.
  void set_discovery(const std::string& uri, DiscoveryRecord record, bool is_stored);

 private:
  struct KnownFile {
    File file;
    std::string text;
    std::string stamp;  // empty while it could be written again with no change of stamp
  };

  struct KnownDiscovery {
    std::shared_ptr<const DiscoveryRecord> record;
    std::string text;
    std::chrono::steady_clock::time_point good_until;
  };

  std::mutex mutex_;
  std::map<std::string, KnownFile> files_;
  std::map<std::string, KnownDiscovery> discoveries_;
  std::unique_ptr<ObjectStore> store_;
};

}  // namespace tarn
