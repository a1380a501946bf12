// usage: simdjson_scan THREADS FOLDER
//
// The floor under any JSON loader: reads the folder's files, checks their UTF-8 and finds their structural
// characters, but parses no value. Prints the seconds taken and the bytes scanned.

#include <simdjson.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

namespace {

namespace fs = std::filesystem;

// Small enough for a slice and its index to stay in the cache. No line may be longer.
constexpr size_t kSliceBytes = size_t{256} * 1024;

class Scanner {
 public:
  // Returns the bytes scanned. Throws on bad UTF-8 or an unclosed string.
  size_t scan(const fs::path& path) {
    std::ifstream file(path, std::ios::binary);
    size_t scanned = 0;
    size_t carried = 0;
    while (file) {
      file.read(buffer_.data() + carried, static_cast<std::streamsize>(kSliceBytes - carried));
      const std::string_view held(buffer_.data(), carried + static_cast<size_t>(file.gcount()));
      if (held.empty()) break;
      // JSON has no line break inside a string, so one is a safe place to cut.
      const size_t size = file ? held.rfind('\n') + 1 : held.size();
      parser_.iterate(buffer_.data(), size, buffer_.size()).value();
      scanned += size;
      carried = held.size() - size;
      std::ranges::copy(held.substr(size), buffer_.data());
    }
    return scanned;
  }

 private:
  std::vector<char> buffer_ = std::vector<char>(kSliceBytes + simdjson::SIMDJSON_PADDING);
  simdjson::ondemand::parser parser_;
};

size_t scan_folder(const fs::path& folder, size_t threads) {
  const std::vector<fs::path> files(fs::directory_iterator(folder), {});
  std::atomic<size_t> next = 0;
  std::vector<std::future<size_t>> shares(threads);
  for (auto& share : shares) {
    share = std::async(std::launch::async, [&] {
      Scanner scanner;
      size_t bytes = 0;
      for (size_t i = next++; i < files.size(); i = next++) bytes += scanner.scan(files[i]);
      return bytes;
    });
  }
  size_t bytes = 0;
  for (auto& share : shares) bytes += share.get();
  return bytes;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: simdjson_scan THREADS FOLDER");
  const auto start = std::chrono::steady_clock::now();
  const size_t bytes = scan_folder(argv[2], std::stoul(argv[1]));
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::cout << taken.count() << ' ' << bytes << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
