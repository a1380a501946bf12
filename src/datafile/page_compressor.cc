#include "datafile/page_compressor.h"

#include <parquet/exception.h>
#include <parquet/types.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

namespace tarn::iceberg {
namespace {

constexpr std::size_t kSampleBytes = 128 << 10;
constexpr int kPagesPerSample = 32;

// Of ZSTD_cParameter.
constexpr int kHashLog = 102;
constexpr int kMinMatch = 105;
constexpr int kTargetLength = 106;  // at this level, how many bytes the search steps over
constexpr int kChecksumFlag = 201;
constexpr int kCompressLiterals = 1002;

std::unique_ptr<arrow::util::Codec> make_codec(const std::vector<std::pair<int, int>>& parameters) {
  arrow::util::ZstdCodecOptions options = zstd_options();
  options.compression_context_params.append_range(parameters);
  return parquet::GetCodec(arrow::Compression::ZSTD, options);
}

// They keep no state, so all threads share them.
arrow::util::Codec& usual_codec() {
  static const auto codec = make_codec({});
  return *codec;
}

struct FasterCodec {
  std::unique_ptr<arrow::util::Codec> codec;
  double max_growth;  // that its speed is worth
};

// The fastest first. That one hardly looks for matches, and takes a third of the usual time.
const std::array<FasterCodec, 3>& faster_codecs() {
  static const std::array codecs{
      FasterCodec{make_codec({{kHashLog, 6}, {kMinMatch, 7}, {kTargetLength, 1000}, {kCompressLiterals, 1}}),
                  1.2},
      FasterCodec{make_codec({{kHashLog, 6}, {kMinMatch, 7}, {kTargetLength, 2}, {kCompressLiterals, 1}}),
                  1.03},
      FasterCodec{make_codec({{kHashLog, 8}, {kMinMatch, 6}}), 1.03}};
  return codecs;
}

// Valid until this thread's next call.
std::span<const std::uint8_t> compress_with(arrow::util::Codec& codec, std::string_view text) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.begin());
  thread_local std::vector<std::uint8_t> room;
  room.resize(std::max<std::size_t>(room.size(), codec.MaxCompressedLen(std::ssize(text), bytes)));
  PARQUET_ASSIGN_OR_THROW(const std::int64_t size,
                          codec.Compress(std::ssize(text), bytes, std::ssize(room), room.data()));
  return std::span(room).first(size);
}

arrow::util::Codec* fastest_for(std::string_view sample) {
  const auto usual = static_cast<double>(compress_with(usual_codec(), sample).size());
  for (const auto& [codec, max_growth] : faster_codecs()) {
    if (static_cast<double>(compress_with(*codec, sample).size()) <= max_growth * usual) return codec.get();
  }
  return nullptr;
}

}  // namespace

// Most readers ignore Parquet's own checksums, but none can decompress a page without this one being checked.
arrow::util::ZstdCodecOptions zstd_options() {
  arrow::util::ZstdCodecOptions options;
  options.compression_level = 1;
  options.compression_context_params = {{kChecksumFlag, 1}};
  return options;
}

void PageCompressor::look_at(std::string_view bytes) {
  // A small page is not worth the trials, and may be unlike the sample.
  is_large_ = bytes.size() >= 2 * kSampleBytes;
  if (is_large_ && pages_until_sample_-- == 0) {
    codec_ = fastest_for(bytes.substr(bytes.size() - kSampleBytes));  // the levels come first
    pages_until_sample_ = kPagesPerSample;
  }
}

std::shared_ptr<arrow::Buffer> PageCompressor::compress(std::string_view page) const {
  const auto compressed = compress_with(is_large_ && codec_ ? *codec_ : usual_codec(), page);
  return arrow::Buffer::FromVector(std::vector(compressed.begin(), compressed.end()));
}

}  // namespace tarn::iceberg
