#include "project/file_cache.h"

#include <sys/stat.h>
#include <ctime>
#include "base/hash.h"

namespace tarn {

FileCache::File FileCache::file(const std::string& folder, const std::string& name) {
  constexpr std::time_t kCoarsestClock = 2;  // of file systems, in seconds
  const std::string path = folder + "/" + name;
  struct stat status{};
  stat(path.c_str(), &status);
  const std::string stamp = fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                                        status.st_ctim.tv_nsec);

  const std::scoped_lock lock(mutex_);
  const auto known = files_.find(path);
  if (known != files_.end() && known->second.stamp == stamp) return known->second.file;
  auto text = read_yaml_file(path, name);
  if (!text) return {std::unexpected(text.error()), stamp};
  File file{known != files_.end() && known->second.text == *text
                ? known->second.file.root
                : parse_yaml(*text, name).transform([&](auto tree) {
                    return YamlNode::root({name, folder}, std::move(tree));
                  }),
            stamp + Checksum::of(*text)};
  const bool has_settled = std::time(nullptr) > status.st_ctim.tv_sec + kCoarsestClock;
  files_.insert_or_assign(path, KnownFile{file, *std::move(text), has_settled ? stamp : ""});
  return file;
}

Result<std::shared_ptr<const DiscoveryRecord>> FileCache::discovery(const std::string& uri,
                                                                    const S3Settings& s3, bool is_urgent) {
  using Steady = std::chrono::steady_clock;
  const std::scoped_lock lock(mutex_);
  KnownDiscovery& known = discoveries_[uri];
  if (known.good_until == Steady::time_point::max() || (!is_urgent && Steady::now() < known.good_until))
    return known.record;
  if (!store_) store_ = make_store(s3);
  const auto found = store_->get_if_exists(uri);
  known.good_until = Steady::now() + std::chrono::seconds(is_s3(uri) && (found || known.record) ? 5 : 0);
  if (failed_with(found, ErrorKind::kTransient) && known.record) return known.record;
  const std::string text = TRY(found).value_or("");
  if (text == known.text) return known.record;
  auto record = DiscoveryRecord::parse(text);
  if (failed_with(record, ErrorKind::kUsage)) TRY(within(uri, record));
  // One that is damaged is as good as none, since the source can be asked again.
  known.record = record ? std::make_shared<DiscoveryRecord>(*std::move(record)) : nullptr;
  known.text = text;
  return known.record;
}

void FileCache::set_discovery(const std::string& uri, DiscoveryRecord record, bool is_stored) {
  using Steady = std::chrono::steady_clock;
  const std::scoped_lock lock(mutex_);
  std::string text = record.text();
  discoveries_[uri] = {std::make_shared<DiscoveryRecord>(std::move(record)), std::move(text),
                       is_stored ? Steady::now() : Steady::time_point::max()};
}

}  // namespace tarn
