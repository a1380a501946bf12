#include "simulation/disk.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/hash.h"
#include "unit/support.h"

namespace tarn::simulation {
namespace {

namespace fs = std::filesystem;
using test::must;

constexpr std::size_t kSectorBytes = 512;

struct stat status_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) must<void>(os_error("examine", path));
  return status;
}

std::string read_whole(const Descriptor& file) {
  std::string bytes(status_of(path_of(file.number())).st_size, '\0');
  must(file.read_at(0, bytes));
  return bytes;
}

// The file keeps either length, or one between, and each sector is either version. A sector that neither has
// reads as zeros.
std::string tear(std::string synced, std::string written, test::Random& luck) {
  if (luck.one_in(3)) return written;
  const std::int64_t before = std::ssize(synced);
  const std::int64_t after = std::ssize(written);
  const std::int64_t size =
      luck.pick({before, after, luck.between(std::min(before, after), std::max(before, after))});
  synced.resize(size);
  written.resize(size);
  for (std::size_t at = 0; at < synced.size(); at += kSectorBytes) {
    if (!luck.one_in(4)) synced.replace(at, kSectorBytes, written, at, kSectorBytes);
  }
  return synced;
}

}  // namespace

std::string path_of(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

void Disk::restore(const Image& image) {
  nodes_.clear();
  for (const fs::directory_entry& entry : fs::directory_iterator(root_)) fs::remove_all(entry);
  top_ = &node_at(root_);
  // A folder's path sorts before those within it.
  std::map<std::string, Node*> folders{{"", top_}};
  for (const auto& [path, bytes] : image) {
    const std::string whole = root_ + "/" + path;
    const bool is_folder = path.ends_with('/');
    if (is_folder) {
      fs::create_directory(whole);
    } else {
      must(must(Descriptor::open(whole, O_WRONLY | O_CREAT)).write_at(0, bytes));
    }
    Node& node = node_at(whole);
    node.bytes = bytes;
    if (is_folder) folders[path] = &node;
    const std::string bare = path.substr(0, path.size() - (is_folder ? 1 : 0));
    const std::size_t name_at = bare.rfind('/') + 1;
    folders.at(bare.substr(0, name_at))->names[bare.substr(name_at)] = &node;
  }
}

void Disk::sync(int descriptor) {
  Node& node = node_at(path_of(descriptor));
  if (node.is_folder) {
    node.names = present_names(node);
  } else {
    node.bytes = read_whole(node.handle);
  }
}

Image Disk::visible(const std::string& folder) const {
  Image image;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root_ + "/" + folder, absent)) {
    const std::string path = entry.path().string().substr(root_.size() + 1);
    if (entry.is_directory()) {
      image[path + "/"];
    } else {
      image[path] = read_whole(must(Descriptor::open(entry.path(), O_RDONLY)));
    }
  }
  return image;
}

Image Disk::durable() const {
  Image image;
  add_durable(*top_, "", image);
  return image;
}

Image Disk::torn(std::uint64_t seed) {
  Image image;
  add_torn(*top_, "", seed, image);
  return image;
}

Disk::Node& Disk::node_at(const std::string& path) {
  const struct stat status = status_of(path);
  if (!nodes_.contains(status.st_ino)) {
    nodes_.emplace(status.st_ino, Node{must(Descriptor::open(path, O_RDONLY)), S_ISDIR(status.st_mode)});
  }
  return nodes_.at(status.st_ino);
}

Disk::Names Disk::present_names(const Node& folder) {
  Names names;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_of(folder.handle.number()))) {
    names[entry.path().filename()] = &node_at(entry.path());
  }
  return names;
}

void Disk::add_durable(const Node& folder, const std::string& prefix, Image& image) {
  for (const auto& [name, node] : folder.names) {
    const std::string path = prefix + name + (node->is_folder ? "/" : "");
    image[path] = node->bytes;
    add_durable(*node, path, image);
  }
}

void Disk::add_torn(const Node& folder, const std::string& prefix, std::uint64_t seed, Image& image) {
  std::map<std::string, std::array<const Node*, 2>> versions;
  for (const auto& [name, node] : folder.names) versions[name][0] = node;
  for (const auto& [name, node] : present_names(folder)) versions[name][1] = node;
  for (const auto& [name, either] : versions) {
    const std::string path = prefix + name;
    // By path, so that one file's luck does not depend on the size of another.
    test::Random luck(seed ^ static_cast<std::uint64_t>(fingerprint(path)));
    const Node* node = either.at(luck.below(2));
    if (!node) continue;
    if (node->is_folder) {
      image[path + "/"];
      add_torn(*node, path + "/", seed, image);
    } else {
      image[path] = tear(node->bytes, read_whole(node->handle), luck);
    }
  }
}

}  // namespace tarn::simulation
