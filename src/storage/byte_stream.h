#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/hash.h"
#include "storage/object_store.h"

namespace tarn {

// Bytes read once, from the start.
class ByteStream {
 public:
  virtual ~ByteStream() = default;
  // Returns how many bytes were read, which is less than `into` holds only at the end.
  virtual Result<std::size_t> read(std::span<char> into) = 0;

  // All that is left. kUsage as soon as that is over `limit` bytes.
  Result<std::string> read_all(std::size_t limit);
};

// `bytes` must outlive the stream.
std::unique_ptr<ByteStream> stream_of(std::string_view bytes);
std::unique_ptr<ByteStream> stream_of(std::unique_ptr<InputFile> file);

// `start`, and then the rest.
std::unique_ptr<ByteStream> prefixed(std::string start, std::unique_ptr<ByteStream> rest);
// Up to `count` bytes, which the stream then still has to give.
Result<std::string> peek(std::unique_ptr<ByteStream>& stream, std::size_t count);

// Fails at once if the file has another size, and on the read that reaches its end if it has another
// checksum.
Result<std::unique_ptr<ByteStream>> checked_stream(std::unique_ptr<InputFile> file, std::int64_t size,
                                                   std::string checksum);

std::unexpected<Error> changed_since_crawl();

// The rest of a stream in a scratch file, for formats that cannot be read from start to end.
Result<std::unique_ptr<InputFile>> spool(ByteStream& stream);

// The rest of a stream as an object.
Status store_stream(ByteStream& stream, ObjectStore& store, const std::string& uri);

// Adds all that is appended to `checksum`, which must outlive the result.
std::unique_ptr<OutputFile> checksummed(std::unique_ptr<OutputFile> file, Checksum& checksum);

// Reading takes longer than hashing, so a large file is read by up to `readers` threads.
Result<std::string> checksum_of(InputFile& file, std::size_t readers = 1);

}  // namespace tarn
