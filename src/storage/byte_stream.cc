#include "storage/byte_stream.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>

#include "base/hash.h"
#include "base/parallel.h"
#include "base/text.h"
#include "storage/local_store.h"

namespace tarn {
namespace {

constexpr std::size_t kBlockSize = 256 << 10;

class MemoryStream final : public ByteStream {
 public:
  explicit MemoryStream(std::string_view bytes) : rest_(bytes) {}

  Result<std::size_t> read(std::span<char> into) override {
    const std::size_t count = rest_.copy(into.data(), into.size());
    rest_.remove_prefix(count);
    return count;
  }

 private:
  std::string_view rest_;
};

class FileStream final : public ByteStream {
 public:
  FileStream(std::unique_ptr<InputFile> file, std::optional<std::string> checksum)
      : file_(std::move(file)), expected_(std::move(checksum)) {}

  Result<std::size_t> read(std::span<char> into) override {
    into = into.first(std::min<std::size_t>(into.size(), file_->size() - offset_));
    TRY(file_->read_at(offset_, into));
    offset_ += std::ssize(into);
    if (!expected_) return into.size();
    actual_.add(std::string_view(into));
    if (offset_ == file_->size() && actual_.text() != expected_) return changed_since_crawl();
    return into.size();
  }

 private:
  std::unique_ptr<InputFile> file_;
  std::int64_t offset_ = 0;
  std::optional<std::string> expected_;
  Checksum actual_;
};

class PrefixedStream final : public ByteStream {
 public:
  PrefixedStream(std::string start, std::unique_ptr<ByteStream> rest)
      : start_(std::move(start)), rest_(std::move(rest)) {}

  Result<std::size_t> read(std::span<char> into) override {
    const std::size_t count = start_.copy(into.data(), into.size(), offset_);
    offset_ += count;
    if (count == into.size()) return count;
    std::string().swap(start_);
    offset_ = 0;
    return count + TRY(rest_->read(into.subspan(count)));
  }

 private:
  std::string start_;
  std::size_t offset_ = 0;
  std::unique_ptr<ByteStream> rest_;
};

class ChecksummedOutput final : public OutputFile {
 public:
  ChecksummedOutput(std::unique_ptr<OutputFile> file, Checksum& checksum)
      : file_(std::move(file)), checksum_(checksum) {}

  Status append(std::string_view bytes) override {
    checksum_.add(bytes);
    return file_->append(bytes);
  }
  Status commit() override { return file_->commit(); }

 private:
  std::unique_ptr<OutputFile> file_;
  Checksum& checksum_;
};

}  // namespace

std::unexpected<Error> changed_since_crawl() {
  return fail("it has changed since it was crawled; restore it, or run again with --recrawl");
}

Result<std::string> ByteStream::read_all(std::size_t limit) {
  std::string bytes;
  for (std::size_t block = 4096;; block = std::min(block * 4, kBlockSize)) {
    const std::size_t size = bytes.size();
    bytes.resize(size + block);
    const std::size_t count = TRY(read(std::span(bytes).subspan(size)));
    bytes.resize(size + count);
    if (bytes.size() > limit) {
      return fail(ErrorKind::kUsage, "it is over the limit of {}",
                  format_bytes(static_cast<std::int64_t>(limit)));
    }
    if (count < block) return bytes;
  }
}

std::unique_ptr<ByteStream> stream_of(std::string_view bytes) {
  return std::make_unique<MemoryStream>(bytes);
}

std::unique_ptr<ByteStream> stream_of(std::unique_ptr<InputFile> file) {
  return std::make_unique<FileStream>(std::move(file), std::nullopt);
}

std::unique_ptr<ByteStream> prefixed(std::string start, std::unique_ptr<ByteStream> rest) {
  return std::make_unique<PrefixedStream>(std::move(start), std::move(rest));
}

Result<std::string> peek(std::unique_ptr<ByteStream>& stream, std::size_t count) {
  std::string start(count, '\0');
  start.resize(TRY(stream->read(start)));
  stream = prefixed(start, std::move(stream));
  return start;
}

Result<std::unique_ptr<ByteStream>> checked_stream(std::unique_ptr<InputFile> file, std::int64_t size,
                                                   std::string checksum) {
  if (file->size() != size) return changed_since_crawl();
  return std::make_unique<FileStream>(std::move(file), std::move(checksum));
}

Result<std::unique_ptr<InputFile>> spool(ByteStream& stream) {
  Descriptor file = TRY(Descriptor::scratch());
  std::string block(kBlockSize, '\0');
  std::int64_t size = 0;
  for (std::size_t count = 0; (count = TRY(stream.read(block))) > 0;
       size += static_cast<std::int64_t>(count)) {
    TRY(file.write_at(size, std::string_view(block).substr(0, count)));
  }
  return input_file(std::move(file), size);
}

Status store_stream(ByteStream& stream, ObjectStore& store, const std::string& uri) {
  const auto object = TRY(store.create(uri));
  std::string block(1 << 20, '\0');
  while (const std::size_t count = TRY(stream.read(block))) {
    TRY(object->append(std::string_view(block).substr(0, count)));
  }
  return object->commit();
}

std::unique_ptr<OutputFile> checksummed(std::unique_ptr<OutputFile> file, Checksum& checksum) {
  return std::make_unique<ChecksummedOutput>(std::move(file), checksum);
}

Result<std::string> checksum_of(InputFile& file, std::size_t readers) {
  constexpr std::int64_t kBytesPerReader = 8 << 20;
  constexpr std::size_t kMaxReaders = 4;
  readers = std::clamp<std::size_t>(file.size() / kBytesPerReader, 1, std::min(readers, kMaxReaders));

  const std::size_t turn_size = readers > 1 ? 4 * kBlockSize : kBlockSize;  // waking a thread takes time

  Checksum checksum;
  std::mutex mutex;
  std::condition_variable_any turn;
  std::int64_t hashed = 0;
  std::atomic<std::int64_t> next = 0;
  TRY(run_workers(readers, [&](std::size_t /*reader*/, const std::stop_token& stop) -> Status {
    thread_local std::string buffer;
    buffer.resize(std::max(buffer.size(), turn_size));
    for (std::int64_t offset = 0;
         (offset = next.fetch_add(static_cast<std::int64_t>(turn_size))) < file.size();) {
      const auto block = std::span(buffer).first(std::min<std::size_t>(turn_size, file.size() - offset));
      TRY(file.read_at(offset, block));
      std::unique_lock lock(mutex);
      if (!turn.wait(lock, stop, [&] { return hashed == offset; })) break;
      checksum.add(std::string_view(block));
      hashed += std::ssize(block);
      turn.notify_all();
    }
    return {};
  }));
  return checksum.text();
}

}  // namespace tarn
