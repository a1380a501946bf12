#include "datafile/parquet_column.h"

#include <arrow/buffer.h>
#include <parquet/column_page.h>
#include <parquet/column_writer.h>
#include <parquet/exception.h>
#include <parquet/metadata.h>

#include <bit>
#include <ranges>

#include "datafile/page_compressor.h"
#include "datafile/parquet_dictionary.h"
#include "datafile/parquet_runs.h"
#include "datafile/parquet_values.h"

namespace tarn::iceberg {
namespace {

using parquet::Encoding;
using Kind = key_index::Page::Kind;

constexpr std::size_t kPageBytes = 1 << 20;
constexpr std::size_t kPageEntries = 128 << 10;
constexpr std::size_t kDictionaryBytes = 2 << 20;
// The values that a dictionary takes before it is judged again.
constexpr std::size_t kDictionaryStep = 4096;
// The levels of a page without nulls fit before its values, which then need not be moved.
constexpr std::size_t kLevelRoom = 16;

void append_levels(std::span<const Level> levels, int greatest, std::string& page) {
  if (greatest == 0) return;
  const std::size_t start = page.size();
  page.append(sizeof(std::uint32_t), '\0');
  append_runs(levels, std::bit_width<unsigned>(greatest), page);
  const auto size = static_cast<std::uint32_t>(page.size() - start - sizeof(std::uint32_t));
  std::memcpy(&page[start], &size, sizeof size);
}

// A column starts with a dictionary. Once that does not pay, the rest of the file is plain.
template <typename T>
class TypedEncoder final : public ColumnEncoder {
 public:
  TypedEncoder(const parquet::ColumnDescriptor& column, std::size_t dictionary_memory, std::size_t page_rows)
      : column_(column),
        dictionary_memory_(dictionary_memory),
        page_rows_(page_rows),
        // Nothing prunes by what lists hold. And Iceberg's Java library orders UUIDs as signed numbers, so it
        // would skip rows by bounds in the true order.
        has_statistics_(column.max_repetition_level() == 0 && !column.logical_type()->is_UUID()) {}

  void add(const Leaf& leaf) override {
    std::span<const T> values = gatherer_.gather(leaf, column_);
    if constexpr (std::is_floating_point_v<T>) {
      nan_count_ += std::ranges::count_if(values, [](T value) { return std::isnan(value); });
    }
    while (uses_dictionary_ && !values.empty()) {
      const std::size_t step = std::min(values.size(), kDictionaryStep);
      add_indexes(values.first(step));
      values = values.subspan(step);
    }
    add_plain(values);
    add_levels(leaf);
  }

  void add_constant(std::string_view value, std::size_t rows) override {
    if constexpr (std::is_same_v<T, std::string_view>) {
      if (uses_dictionary_) {
        std::uint32_t index = 0;
        chunk_.dictionary.index({&value, 1}, &index);
        indexes_.insert(indexes_.end(), rows, index);
      } else {
        add_plain(std::vector(rows, value));
      }
      add_levels({.entries = rows, .values = rows});
    } else {
      throw parquet::ParquetException("the column `", column_.name(), "` is not a string");
    }
  }

  std::int64_t write_chunk(parquet::PageWriter& pages, parquet::ColumnChunkMetaDataBuilder& footer,
                           const PageObserver& on_page) override {
    if (entries_ > 0) end_page();
    std::int64_t size = 0;
    const auto count = [&](Kind kind, std::size_t entries, std::size_t raw_size, std::int64_t with_header) {
      size += with_header;
      on_page({.raw_size = static_cast<std::uint32_t>(raw_size),
               .entries = static_cast<std::uint32_t>(entries),
               .kind = kind},
              with_header - static_cast<std::int64_t>(raw_size));
    };
    const bool has_dictionary = chunk_.pages[0].encoding() != Encoding::PLAIN;
    if (has_dictionary) {
      const std::vector<T> entries = look_up(std::views::iota(0UZ, chunk_.dictionary.size()));
      add_plain(entries);
      count(Kind::kDictionary, entries.size(), plain_values().size(),
            pages.WriteDictionaryPage({std::make_shared<arrow::Buffer>(plain_values()),
                                       static_cast<std::int32_t>(entries.size()), Encoding::PLAIN}));
      plain_.resize(kLevelRoom);
      plain_.shrink_to_fit();
    }
    for (const parquet::DataPageV1& page : chunk_.pages) {
      count(page.encoding() == Encoding::PLAIN ? Kind::kPlain : Kind::kIndexes, page.num_values(),
            page.uncompressed_size(), pages.WriteDataPage(page));
    }

    if (has_statistics_) {
      parquet::EncodedStatistics statistics;
      chunk_.bounds.fill(statistics);
      statistics.set_null_count(chunk_.nulls)
          .set_is_signed(column_.sort_order() == parquet::SortOrder::SIGNED);
      statistics.ApplyStatSizeLimits(parquet::DEFAULT_MAX_STATISTICS_SIZE);
      footer.SetStatistics(statistics);
    }
    pages.Close(has_dictionary, has_dictionary && !uses_dictionary_);
    chunk_ = {};
    return size;
  }

  std::int64_t nan_count() const override { return nan_count_; }

 private:
  struct Chunk {
    std::vector<parquet::DataPageV1> pages;
    Dictionary<T> dictionary;
    std::size_t indexed = 0;  // values in those pages that refer to it
    Bounds<T> bounds;         // the dictionary's entries come last
    std::int64_t nulls = 0;
  };

  std::string_view plain_values() const { return std::string_view(plain_).substr(kLevelRoom); }

  void add_plain(std::span<const T> values) {
    if (has_statistics_) chunk_.bounds.widen(values, column_);
    append_plain(values, column_, plain_);
  }

  void add_indexes(std::span<const T> values) {
    static_assert(kDictionaryBytes / sizeof(std::int32_t) + kDictionaryStep < Dictionary<T>::kMaxEntries);
    Dictionary<T>& dictionary = chunk_.dictionary;
    indexes_.resize(indexes_.size() + values.size());
    dictionary.index(values, &indexes_[indexes_.size() - values.size()]);

    // A column of distinct values shows early. One that draws on a large set needs a page to show its
    // repeats.
    const std::size_t seen = chunk_.indexed + indexes_.size();
    const bool is_hopeless = seen >= 4 * kDictionaryStep && dictionary.size() * 10 > seen * 9;
    const bool is_full = dictionary.bytes() > kDictionaryBytes || dictionary.memory() > dictionary_memory_;
    if (is_hopeless || is_full) drop_dictionary();
  }

  // The pages that have ended keep it.
  void drop_dictionary() {
    add_plain(look_up(std::exchange(indexes_, {})));
    uses_dictionary_ = false;
    compressor_.reset();
    if (chunk_.pages.empty()) chunk_.dictionary = {};
  }

  std::vector<T> look_up(const auto& indexes) const {
    std::vector<T> values;
    values.reserve(indexes.size());
    for (const std::size_t index : indexes) values.push_back(chunk_.dictionary[index]);
    return values;
  }

  void add_levels(const Leaf& leaf) {
    const auto greatest = static_cast<Level>(column_.max_definition_level());
    entries_ += leaf.entries;
    chunk_.nulls += static_cast<std::int64_t>(leaf.entries - leaf.values);
    repetitions_.append_range(leaf.repetitions);
    if (column_.max_repetition_level() > 0) repetitions_.resize(entries_, 0);
    if (greatest > 0) {
      definitions_.resize(entries_, greatest);
      std::ranges::transform(leaf.definitions, definitions_.data() + entries_ - leaf.entries,
                             [=](Level level) { return std::min(level, greatest); });
    }
    if (entries_ >= kPageEntries || plain_values().size() >= kPageBytes) end_page();
  }

  // The entries of the page being filled that are stored as one page.
  struct Piece {
    std::size_t first_entry = 0, entries = 0;
    std::size_t first_value = 0, values = 0;  // in `indexes_`, or else bytes of plain_values()
  };

  Piece piece_after(const Piece& last) const {
    Piece piece{.first_entry = last.first_entry + last.entries,
                .first_value = last.first_value + last.values};
    if (page_rows_ == 0) return {0, entries_, 0, uses_dictionary_ ? indexes_.size() : plain_values().size()};
    piece.entries =
        std::min(entries_ - piece.first_entry, page_rows_ - (rows_ + piece.first_entry) % page_rows_);
    const std::size_t present = piece.entries - std::ranges::count(levels_of(definitions_, piece), Level{0});
    if (uses_dictionary_) {
      piece.values = present;
    } else if (!std::is_same_v<T, std::string_view>) {
      piece.values = present * sizeof(T);
    } else if (column_.physical_type() != parquet::Type::BYTE_ARRAY) {
      piece.values = present * column_.type_length();
    } else {
      for (std::size_t i = 0; i < present; ++i) {
        std::uint32_t size = 0;
        std::memcpy(&size, &plain_[kLevelRoom + piece.first_value + piece.values], sizeof size);
        piece.values += sizeof size + size;
      }
    }
    return piece;
  }

  static std::span<const Level> levels_of(std::span<const Level> all, const Piece& piece) {
    return all.empty() ? all : all.subspan(piece.first_entry, piece.entries);
  }

  // Valid until this thread's next call, or the page's end. It may overwrite the values of earlier pieces.
  std::string_view encode_page(const Piece& piece) {
    thread_local std::string page;
    page.clear();
    append_levels(levels_of(repetitions_, piece), column_.max_repetition_level(), page);
    append_levels(levels_of(definitions_, piece), column_.max_definition_level(), page);
    if (uses_dictionary_) {
      const int width = std::bit_width(std::max(chunk_.dictionary.size(), 2UZ) - 1);
      page += static_cast<char>(width);
      append_runs(std::span<const std::uint32_t>(indexes_).subspan(piece.first_value, piece.values), width,
                  page);
      return page;
    }
    const std::string_view values = plain_values().substr(piece.first_value, piece.values);
    if (std::is_same_v<T, Boolean>) {
      append_bits({reinterpret_cast<const Boolean*>(values.begin()), values.size()}, page);
    } else if (page.size() > kLevelRoom) {
      page += values;
    } else {
      const std::size_t start = kLevelRoom + piece.first_value - page.size();
      std::ranges::copy(page, &plain_[start]);
      return std::string_view(plain_).substr(start, page.size() + values.size());
    }
    return page;
  }

  // Small pages are cut only now, so that the dictionary and the compression are judged on as much as ever.
  void end_page() {
    if (uses_dictionary_ && chunk_.dictionary.size() * 2 > chunk_.indexed + indexes_.size()) {
      drop_dictionary();
    }

    if (page_rows_ > 0) compressor_.look_at(std::is_same_v<T, Boolean> ? "" : plain_values());
    for (Piece piece; piece.first_entry + piece.entries < entries_;) {
      piece = piece_after(piece);
      const std::string_view page = encode_page(piece);
      if (page_rows_ == 0) compressor_.look_at(page);
      chunk_.pages.emplace_back(compressor_.compress(page), piece.entries,
                                uses_dictionary_ ? Encoding::RLE_DICTIONARY : Encoding::PLAIN, Encoding::RLE,
                                Encoding::RLE, page.size());
    }
    rows_ += entries_;
    chunk_.indexed += indexes_.size();
    entries_ = 0;
    repetitions_.clear();
    definitions_.clear();
    indexes_.clear();
    plain_.resize(kLevelRoom);
  }

  const parquet::ColumnDescriptor& column_;
  const std::size_t dictionary_memory_;
  const std::size_t page_rows_;
  const bool has_statistics_;
  bool uses_dictionary_ = !std::is_same_v<T, Boolean>;
  std::int64_t nan_count_ = 0;
  std::size_t rows_ = 0;  // in the pages that have ended
  Gatherer<T> gatherer_;
  PageCompressor compressor_;
  Chunk chunk_;

  // The page being filled. It has either indexes or plain values.
  std::size_t entries_ = 0;
  std::vector<Level> repetitions_;
  std::vector<Level> definitions_;
  std::vector<std::uint32_t> indexes_;
  std::string plain_ = std::string(kLevelRoom, '\0');
};

}  // namespace

std::unique_ptr<ColumnEncoder> ColumnEncoder::make(const parquet::ColumnDescriptor& column,
                                                   std::size_t dictionary_memory, std::size_t page_rows) {
  if (std::cmp_greater_equal(column.max_definition_level(), kPresent)) {
    throw parquet::ParquetException("the column `", column.name(), "` is nested too deeply");
  }
  const auto of = [&]<typename T>(T /*type*/) -> std::unique_ptr<ColumnEncoder> {
    return std::make_unique<TypedEncoder<T>>(column, dictionary_memory, page_rows);
  };
  switch (column.physical_type()) {
    case parquet::Type::BOOLEAN: return of(Boolean());
    case parquet::Type::INT32: return of(std::int32_t());
    case parquet::Type::INT64: return of(std::int64_t());
    case parquet::Type::FLOAT: return of(float());
    case parquet::Type::DOUBLE: return of(double());
    default: return of(std::string_view());
  }
}

}  // namespace tarn::iceberg
