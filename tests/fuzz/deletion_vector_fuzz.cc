// Input: the Roaring bitmap of a deletion vector, without the checksum that would stop nearly every change.

#include "datafile/deletion_vector.h"
#include "fuzz/target.h"

namespace tarn::fuzz::deletion_vector_target {
namespace {

using iceberg::PositionSet;

bool check(std::string_view input) {
  constexpr std::int64_t kRows = 1 << 20;
  PositionSet deleted(kRows);
  const auto count = iceberg::decode_roaring(input, deleted);
  if (!count) return false;
  const std::int64_t size = deleted.size();
  require(size <= *count && size <= kRows, "the file loses no more rows than the bitmap has");
  require(iceberg::decode_roaring(input, deleted) == *count && deleted.size() == size,
          "a row is counted once");
  require(!iceberg::decode_roaring(input.substr(0, input.size() - 1), deleted),
          "without its last byte it is refused");
  require(!iceberg::decode_roaring(std::string(input) + '\0', deleted), "and with a byte more");
  return true;
}

std::string from_words(std::initializer_list<std::uint16_t> words) {
  return {reinterpret_cast<const char*>(words.begin()), words.size() * 2};
}

Seeds seeds() {
  const std::string one_bitmap = from_words({1, 0, 0, 0, 0, 0});
  return {from_words({0, 0, 0, 0}), one_bitmap + from_words({12346, 0, 1, 0, 0, 2, 16, 0, 1, 5, 900}),
          one_bitmap + from_words({12347, 1}) + '\1' + from_words({0, 11, 3, 0, 2, 0, 9, 100, 1, 7})};
}

[[maybe_unused]] const bool is_enlisted = enlist({"deletion_vector", check, seeds});

}  // namespace
}  // namespace tarn::fuzz::deletion_vector_target
