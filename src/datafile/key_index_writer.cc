#include "datafile/key_index_writer.h"

#include <arrow/array/data.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "datafile/key_hash.h"
#include "iceberg/key_property.h"
#include "storage/arrow_status.h"

namespace tarn::iceberg {
namespace {

using key_index::bytes_of;
using key_index::kZoneRows;
using key_index::ZoneBounds;

// A lookup decompresses one page of each column for a row. Smaller ones would slow down scans.
constexpr std::size_t kRowsPerOtherPage = 8 * kZoneRows;
constexpr std::size_t kRowsPerBucket = 128;
constexpr std::size_t kMaxZonesPerValue = 3;

// Whether bounds alone lead to a value's few zones.
bool is_clustered(const std::vector<ZoneBounds>& zones) {
  std::vector starts(std::from_range, std::views::transform(zones, &ZoneBounds::least));
  std::vector ends(std::from_range, std::views::transform(zones, &ZoneBounds::greatest));
  std::ranges::sort(starts);
  std::ranges::sort(ends);
  for (std::size_t i = kMaxZonesPerValue; i < zones.size(); ++i) {
    if (starts[i] <= ends[i - kMaxZonesPerValue]) return false;
  }
  return true;
}

}  // namespace

std::vector<Field> indexed_key(const TableMetadata& table) {
  const auto property = table.properties.find(kKeyProperty);
  if (property == table.properties.end()) return {};
  const std::vector<Field>& fields = table.schema().fields;
  std::vector<Field> key;
  for (const auto part : std::views::split(property->second, ',')) {
    const auto field =
        std::ranges::find(fields, parse_integer(std::string_view(part)).value_or(-1), &Field::id);
    if (field == fields.end() || !is_hashable(field->type)) return {};
    key.push_back(*field);
  }
  return key;
}

KeyIndexWriter::KeyIndexWriter(std::vector<Field> key, const Schema& schema, const Constants& constants,
                               arrow::io::OutputStream& sink)
    : key_(std::move(key)), constants_(constants), sink_(sink) {
  int column = 0;
  for (const Field& field : varying_fields(schema, constants)) batch_columns_[field.id] = column++;
}

std::size_t KeyIndexWriter::page_rows(int field_id) const {
  return std::ranges::contains(key_, field_id, &Field::id) ? kZoneRows : kRowsPerOtherPage;
}

Status KeyIndexWriter::add_rows(const arrow::RecordBatch& batch) {
  for (std::int64_t first = 0; first < batch.num_rows();) {
    const auto part = batch.Slice(first, key_index::kSegmentRows - std::ssize(hashes_));
    add_to_segment(*part);
    first += part->num_rows();
    if (std::ssize(hashes_) == key_index::kSegmentRows) TRY(end_segment());
  }
  rows_ += batch.num_rows();
  return {};
}

void KeyIndexWriter::add_to_segment(const arrow::RecordBatch& batch) {
  const std::int64_t before = std::ssize(hashes_);
  hashes_.resize(before + batch.num_rows());
  const std::span hashes = std::span(hashes_).subspan(before);
  for (const Field& field : key_) {
    if (constants_.contains(field.id)) {
      hash_constant(constants_.at(field.id), hashes);
    } else {
      hash_column(*batch.column_data(batch_columns_.at(field.id)), field.type, hashes);
    }
  }

  has_bounds_ = has_bounds_ && is_integral(key_[0].type);
  if (!has_bounds_) return;
  const auto column = batch.column_data(batch_columns_.at(key_[0].id));
  has_bounds_ = column->GetNullCount() == 0;
  for (std::int64_t row = 0; has_bounds_ && row < batch.num_rows(); ++row) {
    const std::int64_t value = integer_at(*column, row);
    if ((before + row) % kZoneRows == 0) bounds_.push_back({value, value});
    bounds_.back() = {std::min(bounds_.back().least, value), std::max(bounds_.back().greatest, value)};
  }
}

Status KeyIndexWriter::end_segment() {
  const bool by_bounds = has_bounds_ && is_clustered(bounds_);
  const Json section = TRY(by_bounds ? write_section(bytes_of<ZoneBounds>(bounds_)) : write_buckets());
  segments_.push_back({{by_bounds ? "bounds" : "buckets", section}});
  hashes_.clear();
  bounds_.clear();
  has_bounds_ = true;
  return {};
}

Result<Json> KeyIndexWriter::write_buckets() {
  std::vector<key_index::Bucket> buckets(hashes_.size() / kRowsPerBucket + 1);
  const auto bucket_of = [&](std::uint64_t hash) -> auto& {
    return buckets[key_index::bucket_of(hash, buckets.size())];
  };
  // A counting sort, in which each bucket's end moves up from its start.
  for (const std::uint64_t hash : hashes_) ++bucket_of(hash).end;
  std::uint32_t start = 0;
  for (key_index::Bucket& bucket : buckets) start += std::exchange(bucket.end, start);
  std::vector<std::uint32_t> entries(hashes_.size());
  for (std::uint32_t row = 0; row < hashes_.size(); ++row) {
    entries[bucket_of(hashes_[row]).end++] = key_index::tag_of(hashes_[row]) | (row / kZoneRows);
  }

  const std::span<const std::uint32_t> all(entries);
  start = 0;
  for (key_index::Bucket& bucket : buckets) {
    bucket.checksum =
        static_cast<std::uint32_t>(key_index::checksum_of(bytes_of(all.subspan(start, bucket.end - start))));
    start = bucket.end;
  }
  TRY_ARROW(sink_.Write(bytes_of(all)));
  return write_section(bytes_of<key_index::Bucket>(buckets));
}

Result<Json> KeyIndexWriter::write_section(std::string_view bytes) {
  const std::int64_t offset = TRY_ARROW(sink_.Tell());
  TRY_ARROW(sink_.Write(bytes));
  return Json::array({offset, bytes.size(), key_index::checksum_of(bytes)});
}

Result<std::optional<std::string>> KeyIndexWriter::finish(std::string_view path) {
  if (rows_ < key_index::kMinRows) return std::nullopt;
  if (!hashes_.empty()) TRY(end_segment());
  Json pages = Json::object();
  for (const auto& [id, list] : pages_)
    pages[std::to_string(id)] = TRY(write_section(bytes_of<key_index::Page>(list)));
  return dump({{"version", key_index::kVersion},
               {"file", base_name(path)},
               {"key", std::vector(std::from_range, std::views::transform(key_, &Field::id))},
               {"segments", segments_},
               {"pages", pages}});
}

}  // namespace tarn::iceberg
