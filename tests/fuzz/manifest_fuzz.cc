// Input: one encoded record; a line break; and its Avro schema. The target makes a file of them, since a
// change to a compressed file would seldom get past the codec, and reads it as a manifest and as a manifest
// list.

#include "fuzz/sample_table.h"
#include "fuzz/target.h"
#include "iceberg/avro.h"
#include "iceberg/manifest_schema.h"
#include "iceberg/predicate.h"
#include "storage/compression.h"
#include "unit/support.h"

namespace tarn::fuzz::manifest_target {
namespace {

using namespace iceberg;
using test::MemoryStore;
using test::must;

const Snapshot& snapshot() { return *sample_table().current_snapshot(); }

const BoundSpec& spec() {
  static const BoundSpec bound = must(sample_table().bind(0));
  return bound;
}

// On every column, so that pruning looks at every bound.
const Predicate& filter() {
  static const Predicate any =
      Predicate::any_of({Predicate::equal(1, std::int64_t{5}), Predicate::equal(2, std::int64_t{5}),
                         Predicate::equal(3, Int128{5}), Predicate::equal(4, "a"), Predicate::equal(5, 0.5),
                         Predicate::equal(6, "ab")});
  return any;
}

bool check_manifest(MemoryStore& store, const Manifest& manifest) {
  auto entries = read_manifest(store, sample_table(), manifest);
  if (!entries) return false;
  ManifestEntry& entry = entries->at(0);
  require(spec().folder(entry.file.partition).ends_with('/'), "a partition can be shown");
  require(Predicate::any_of({filter(), {}}).may_match(entry.file, sample_table().schema()),
          "what is always true skips nothing");

  const std::vector twice{entry, entry};
  const Manifest rewritten = must(write_manifest(store, sample_table(), snapshot(), twice));
  const auto again = read_manifest(store, sample_table(), rewritten);
  require(again && again->size() == 2, "what is rewritten can be read");
  ManifestEntry copy = again->at(1);
  require(spec().key(copy.file.partition) == spec().key(entry.file.partition) &&
              spec().folder(copy.file.partition) == spec().folder(entry.file.partition),
          "a file stays in its partition");
  copy.file.partition = entry.file.partition = {};                     // a NaN equals nothing
  entry.file.content_offset = entry.file.content_size = std::nullopt;  // of format 3, which is not written
  require(copy.file == entry.file && copy.status == entry.status, "a rewrite changes no file");
  return true;
}

bool check_list(MemoryStore& store) {
  const auto manifests = read_manifest_list(store, &snapshot());
  if (!manifests) return false;
  const Manifest& manifest = manifests->at(0);
  require(manifest.live_files() >= -2, "its counts can be added up");
  require(Predicate::any_of({filter(), {}}).on_partitions(spec()).may_match(manifest, spec()),
          "what is always true skips nothing");
  if (!std::ranges::all_of(*manifests, &Manifest::has_tallies)) return true;
  must(write_manifest_list(store, snapshot(), *manifests));
  require(read_manifest_list(store, &snapshot()) == manifests.value(), "a rewrite changes no manifest");
  return true;
}

bool check(std::string_view input) {
  const std::size_t end = std::min(input.rfind('\n'), input.size());
  const std::string file = must(avro::write_container(input.substr(end), {}, input.substr(0, end), 1));
  MemoryStore store;
  must(store.put(snapshot().manifest_list, file));
  return check_manifest(store, {snapshot().manifest_list, std::ssize(file)}) || check_list(store);
}

// Of a file of one block.
std::string seed_from(const std::string& file, const std::string& schema) {
  const std::string_view sync = std::string_view(file).substr(file.size() - 16);
  avro::Decoder block(std::string_view(file).substr(file.find(sync) + sync.size()));
  block.read_long();
  return must(decompress(Compression::kDeflate, block.read_bytes(), 1 << 20)) + "\n" + schema;
}

Seeds seeds() {
  const DataFile file{.path = "s3://lake/tables/t/a.parquet",
                      .partition = {std::int64_t{3}, std::int64_t{20540}, Int128{-150}, "a", 0.5, "ab"},
                      .record_count = 10,
                      .size = 1000,
                      .value_counts = {{1, 10}, {5, 10}},
                      .null_counts = {{1, 0}},
                      .lower_bounds = {{1, "1234"}, {4, "b"}},
                      .upper_bounds = {{1, "5678"}},
                      .split_offsets = {4},
                      .equality_ids = {1},
                      .sort_order_id = 0};
  MemoryStore store;
  const std::vector entries{ManifestEntry{EntryStatus::kExisting, 7, 1, 1, file}};
  const std::vector manifests{
      must(write_manifest(store, sample_table(), snapshot(), entries, "s3://lake/m"))};
  must(write_manifest_list(store, snapshot(), manifests));
  return {seed_from(must(store.get(manifests[0].path)), manifest_entry_schema(spec())),
          seed_from(must(store.get(snapshot().manifest_list)), manifest_list_schema())};
}

[[maybe_unused]] const bool is_enlisted = enlist({"manifest", check, seeds});

}  // namespace
}  // namespace tarn::fuzz::manifest_target
