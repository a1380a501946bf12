#include "datafile/key_index.h"

#include <arrow/array.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>
#include <cstring>
#include <ranges>

#include "base/json.h"
#include "base/text.h"
#include "datafile/key_hash.h"
#include "datafile/parquet_file.h"
#include "datafile/parquet_schema.h"
#include "iceberg/damage.h"
#include "storage/arrow_status.h"

namespace tarn::iceberg {
namespace {

using key_index::kSegmentRows;
using key_index::kZoneRows;
using parquet::schema::PrimitiveNode;

constexpr std::size_t kFilterBitsPerKey = 32;

const parquet::schema::Node* stored_node(const parquet::FileMetaData& footer, int field_id) {
  const parquet::schema::GroupNode& root = *footer.schema()->group_node();
  for (int i = 0; i < root.field_count(); ++i) {
    if (root.field(i)->field_id() == field_id) return root.field(i).get();
  }
  return nullptr;
}

bool has_type_of(const parquet::schema::Node& stored, const Field& field) {
  if (field.type.is_nested() || !stored.is_primitive()) return false;
  const auto schema = to_parquet({.fields = {field}});
  const auto& wanted = static_cast<const PrimitiveNode&>(*schema->field(0));
  const auto& found = static_cast<const PrimitiveNode&>(stored);
  return found.physical_type() == wanted.physical_type() &&
         found.logical_type()->Equals(*wanted.logical_type()) &&
         (found.physical_type() != parquet::Type::FIXED_LEN_BYTE_ARRAY ||
          found.type_length() == wanted.type_length());
}

std::size_t stored_width(const PrimitiveNode& node) {
  switch (node.physical_type()) {
    case parquet::Type::BOOLEAN:
    case parquet::Type::BYTE_ARRAY: return 0;
    case parquet::Type::FIXED_LEN_BYTE_ARRAY: return node.type_length();
    default: return parquet::GetTypeByteSize(node.physical_type());
  }
}

std::unexpected<Error> unsound_index(const std::string& uri) {
  return damaged(uri, "its key index is damaged");
}

}  // namespace

SoughtKeys::SoughtKeys(std::vector<Field> key, const std::vector<Batch>& batches) : key_(std::move(key)) {
  for (const Batch& batch : batches) {
    hashes_.resize(hashes_.size() + batch->num_rows());
    for (int i = 0; i < batch->num_columns(); ++i) {
      hash_column(*batch->column_data(i), key_[i].type, std::span(hashes_).last(batch->num_rows()));
    }
    const auto first = batch->column(0);
    for (std::int64_t row = 0; is_integral(key_[0].type) && row < batch->num_rows(); ++row) {
      if (first->IsValid(row)) first_values_.push_back(integer_at(*first->data(), row));
    }
  }
  std::ranges::sort(hashes_);
  std::ranges::sort(first_values_);
  filter_.resize(std::bit_ceil(hashes_.size() * kFilterBitsPerKey));
  for (const std::uint64_t hash : hashes_) filter_[hash & (filter_.size() - 1)] = true;
}

bool SoughtKeys::has_hash(std::uint64_t hash) const {
  return filter_[hash & (filter_.size() - 1)] && std::ranges::binary_search(hashes_, hash);
}

bool SoughtKeys::has_value_between(std::int64_t least, std::int64_t greatest) const {
  const auto value = std::ranges::lower_bound(first_values_, least);
  return value != first_values_.end() && *value <= greatest;
}

template <typename T>
Result<std::vector<T>> KeyIndex::read_section(const Section& section) const {
  std::vector<T> items;
  TRY(file_.read({&section.range, 1}, [&](std::size_t /*index*/, std::string_view bytes) -> Status {
    if (bytes.size() < sizeof(T) || key_index::checksum_of(bytes) != section.checksum)
      return unsound_index(file_.uri());
    items.resize(bytes.size() / sizeof(T));
    std::memcpy(items.data(), bytes.begin(), items.size() * sizeof(T));
    return {};
  }));
  return items;
}

Result<std::optional<KeyIndex>> KeyIndex::open(ObjectStore& store, const TableMetadata& table,
                                               const DataFile& file, const std::vector<Field>& key,
                                               const std::vector<Field>& columns) try {
  const ParquetFile parquet = TRY(ParquetFile::open(store, table, file));
  const auto& metadata = parquet.footer().key_value_metadata();
  if (!metadata || !metadata->Contains(key_index::kFooterKey)) return std::nullopt;
  const Json root = TRY(or_damaged(file.path, parse_json(TRY_ARROW(metadata->Get(key_index::kFooterKey)))));
  // A tool that writes the rows anew may copy the footer's keys.
  if (root.at("version") != key_index::kVersion || root.at("file") != std::string(base_name(file.path)) ||
      !std::ranges::equal(root.at("key").get<std::vector<int>>(), key, {}, {}, &Field::id)) {
    return std::nullopt;
  }

  KeyIndex index;
  index.file_ = TRY(RangeReader::open(store, file.path));
  index.rows_ = parquet.footer().num_rows();
  const auto section = [](const Json& json) { return Section{{json.at(0), json.at(1)}, json.at(2)}; };
  for (const Json& segment : root.at("segments")) {
    const bool has_bounds = segment.contains("bounds");
    index.segments_.push_back({has_bounds, section(segment.at(has_bounds ? "bounds" : "buckets"))});
  }
  if (std::ssize(index.segments_) != (index.rows_ + kSegmentRows - 1) / kSegmentRows)
    return unsound_index(file.path);

  for (const auto* fields : {&key, &columns}) {
    for (const Field& field : *fields) {
      const parquet::schema::Node* node = stored_node(parquet.footer(), field.id);
      if (!node || index.columns_.contains(field.id)) continue;
      if (!has_type_of(*node, field)) return std::nullopt;
      PagedColumn column(
          field.type, stored_width(static_cast<const PrimitiveNode&>(*node)), node->is_optional(),
          TRY(index.read_section<key_index::Page>(section(root.at("pages").at(std::to_string(field.id))))));
      if (column.row_count() != index.rows_) return unsound_index(file.path);
      index.columns_.emplace(field.id, std::move(column));
    }
  }
  return index;
} catch (const Json::exception& error) {
  return damaged(file.path, error.what());
}

std::int64_t KeyIndex::zone_count() const { return (rows_ + kZoneRows - 1) / kZoneRows; }

Result<std::vector<std::int64_t>> KeyIndex::find_zones(const SoughtKeys& keys) const {
  std::vector<std::int64_t> found;
  std::int64_t first_zone = 0;
  for (const Segment& segment : segments_) {
    const std::int64_t count = std::min(kSegmentRows / kZoneRows, zone_count() - first_zone);
    std::vector<bool> zones(kSegmentRows / kZoneRows);
    if (segment.has_bounds) {
      const auto bounds = TRY(read_section<key_index::ZoneBounds>(segment.section));
      if (std::ssize(bounds) != count) return unsound_index(file_.uri());
      for (std::int64_t i = 0; i < count; ++i)
        zones[i] = keys.has_value_between(bounds[i].least, bounds[i].greatest);
    } else {
      TRY(probe_buckets(segment.section, keys, zones));
    }
    for (std::int64_t i = 0; i < count; ++i) {
      if (zones[i]) found.push_back(first_zone + i);
    }
    first_zone += count;
  }
  return found;
}

Status KeyIndex::probe_buckets(const Section& directory, const SoughtKeys& keys,
                               std::vector<bool>& zones) const {
  constexpr std::int64_t kEntryBytes = sizeof(std::uint32_t);
  const auto buckets = TRY(read_section<key_index::Bucket>(directory));
  const std::int64_t start = directory.range.offset - buckets.back().end * kEntryBytes;
  const auto bucket_of = [&](std::uint64_t hash) { return key_index::bucket_of(hash, buckets.size()); };

  std::vector<std::span<const std::uint64_t>> probes;  // the hashes that fall into one bucket
  std::vector<ByteRange> ranges;
  for (const auto hashes :
       std::views::chunk_by(std::span(keys.hashes()),
                            [&](std::uint64_t a, std::uint64_t b) { return bucket_of(a) == bucket_of(b); })) {
    const std::size_t bucket = bucket_of(hashes.front());
    const std::int64_t first = bucket == 0 ? 0 : buckets[bucket - 1].end;
    probes.emplace_back(hashes);
    ranges.push_back({start + first * kEntryBytes, (buckets[bucket].end - first) * kEntryBytes});
  }
  return file_.read(ranges, [&](std::size_t i, std::string_view bytes) -> Status {
    if (static_cast<std::uint32_t>(key_index::checksum_of(bytes)) !=
        buckets[bucket_of(probes[i][0])].checksum) {
      return unsound_index(file_.uri());
    }
    for (const std::uint64_t hash : probes[i]) {
      for (std::size_t at = 0; at < bytes.size(); at += kEntryBytes) {
        std::uint32_t entry = 0;
        std::memcpy(&entry, bytes.begin() + at, sizeof entry);
        if ((entry & ~key_index::kZoneMask) == key_index::tag_of(hash))
          zones[entry & key_index::kZoneMask] = true;
      }
    }
    return {};
  });
}

Result<std::vector<std::int64_t>> KeyIndex::find_rows(const SoughtKeys& keys,
                                                      std::span<const std::int64_t> zones) const {
  std::vector<std::int64_t> rows;
  for (const std::int64_t zone : zones) {
    rows.append_range(std::views::iota(zone * kZoneRows, std::min((zone + 1) * kZoneRows, rows_)));
  }
  std::vector<std::uint64_t> hashes(rows.size());
  for (const Field& field : keys.key()) hash_column(*TRY(read(field, rows))->data(), field.type, hashes);
  std::vector<std::int64_t> found;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (keys.has_hash(hashes[i])) found.push_back(rows[i]);
  }
  return found;
}

Result<std::shared_ptr<arrow::Array>> KeyIndex::read(const Field& column,
                                                     std::span<const std::int64_t> rows) const {
  if (columns_.contains(column.id)) return columns_.at(column.id).read(file_, rows);
  return from_arrow(arrow::MakeArrayOfNull(to_arrow(column.type), std::ssize(rows)));
}

}  // namespace tarn::iceberg
