#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/posix.h"

namespace tarn::simulation {

// The bytes of each file by its relative path. A folder's path ends in a slash.
using Image = std::map<std::string, std::string>;

// A real folder, and what a power cut would leave of it.
//
// It promises only what POSIX does: syncing a file saves its bytes but not its name, and syncing a folder
// saves its names but not what they lead to. It hears of nothing but syncs, so no way of writing can make
// anything durable by accident.
class Disk {
 public:
  explicit Disk(std::string root) : root_(std::move(root)) {}

  const std::string& root() const { return root_; }

  // Makes this all that the disk holds, durably. No file of it may be in use.
  void restore(const Image& image);
  void sync(int descriptor);

  // What a reader sees now under this folder of the root.
  Image visible(const std::string& folder = "") const;
  // What a power cut leaves if nothing unsynced survives it.
  Image durable() const;
  // What one leaves if the seed decides for each unsynced name, length and sector.
  Image torn(std::uint64_t seed);

 private:
  struct Node;
  using Names = std::map<std::string, Node*>;

  struct Node {
    Descriptor handle;  // keeps a deleted file readable, and its inode from being used again
    bool is_folder = false;
    // As last synced.
    std::string bytes;
    Names names;
  };

  Node& node_at(const std::string& path);
  Names present_names(const Node& folder);
  static void add_durable(const Node& folder, const std::string& prefix, Image& image);
  void add_torn(const Node& folder, const std::string& prefix, std::uint64_t seed, Image& image);

  const std::string root_;
  std::map<ino_t, Node> nodes_;
  Node* top_ = nullptr;
};

// A path that opens the same file, whatever has become of its name.
std::string path_of(int descriptor);

}  // namespace tarn::simulation
