#include "table/self_compaction.h"

#include <algorithm>
#include <ranges>
#include <tuple>

#include "base/log.h"

namespace tarn {
namespace {

using namespace iceberg;

// Files are joined like the digits of a base-8 counter, so a row is rewritten three times or so. It is loads
// that are counted: the many files of one large load are as good as they will get.
constexpr std::size_t kLoadsPerTier = 8;
constexpr std::size_t kPartitionsToName = 64;

int size_tier(std::int64_t bytes) {
  if (bytes < kSelfCompactedBytes / 64) return 0;
  return bytes < kSelfCompactedBytes / 8 ? 1 : 2;
}

// Holds in these partitions, and perhaps in others.
Predicate in_partitions(const std::map<std::string, Partition>& partitions, const PartitionSpec& spec) {
  if (partitions.size() > kPartitionsToName) return {};
  std::vector<Predicate> any;
  for (const Partition& partition : std::views::values(partitions)) {
    Predicate& all = any.emplace_back();
    for (const auto& [field, value] : std::views::zip(spec.fields, partition)) {
      if (is_null(value) || is_nan(value)) continue;
      all.operands.push_back({Predicate::Op::kAtLeast, field.field_id, value, {}, true});
      all.operands.push_back({Predicate::Op::kAtMost, field.field_id, value, {}, true});
    }
  }
  return Predicate::any_of(any);
}

Status join_full_tiers(PendingSnapshot& pending) {
  const BoundSpec spec = TRY(pending.table().bind(pending.table().default_spec_id));
  std::map<std::string, Partition> grown;
  for (const LiveFile& file : pending.added_files().data) grown[spec.key(file.partition)] = file.partition;
  if (grown.empty()) return {};

  const Scan present = TRY(pending.files(in_partitions(grown, spec.spec)));
  std::map<std::pair<std::string, int>, std::vector<LiveFile>> tiers;
  for (const LiveFile& file : present.data) {
    if (file.manifest.empty() || file.spec_id != spec.spec.id || file.size >= kSelfCompactedBytes) continue;
    const std::string partition = spec.key(file.partition);
    if (grown.contains(partition)) tiers[{partition, size_tier(file.size)}].push_back(file);
  }
  Scan chosen{{}, present.deletes};
  for (const std::vector<LiveFile>& files : std::views::values(tiers)) {
    const std::set loads(std::from_range, std::views::transform(files, &LiveFile::sequence_number));
    if (loads.size() >= kLoadsPerTier) chosen.data.append_range(files);
  }
  return pending.rewrite(chosen);
}

}  // namespace

void compact_small_files(PendingSnapshot& pending) {
  if (const Status joined = join_full_tiers(pending); !joined) {
    log::warn("small files are left for `tarn maintain`: {}", joined.error().message);
  }
}

}  // namespace tarn
