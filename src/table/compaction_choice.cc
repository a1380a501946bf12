#include "table/compaction_choice.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <tuple>

#include "datafile/deletes.h"
#include "iceberg/delete_target.h"
#include "table/self_compaction.h"

namespace tarn {
namespace {

using namespace iceberg;

constexpr std::int64_t kSmallFileBytes = 32 << 20;
// A file is left alone until the smaller ones beside it are this part of its size, so that a partition that
// keeps growing is not rewritten whole every time.
constexpr std::int64_t kWorthRewriting = 4;
constexpr std::int64_t kTrivialBytes = 1 << 20;
// Half of what makes a load rewrite a file, so that this work is mostly done at night.
constexpr std::int64_t kRowsPerDeletedRow = 10;
constexpr std::int64_t kGroupBytes = 224 << 20;

}  // namespace

Result<std::vector<LiveFile>> choose_data_files(ObjectStore& store, const TableMetadata& table,
                                                const Scan& all, const RowPositions& deleted) {
  Scan by_equality = all;
  std::erase_if(by_equality.deletes,
                [](const LiveFile& file) { return file.content != FileContent::kEqualityDeletes; });
  const std::set<std::string> compared = TRY(files_with_deletes(store, table, by_equality));
  std::vector<LiveFile> chosen;
  std::map<std::pair<int, std::string>, std::vector<const LiveFile*>> small;
  std::set<std::pair<int, std::string>> rewritten;
  for (const LiveFile& file : all.data) {
    const std::pair partition(file.spec_id, TRY(table.bind(file.spec_id)).key(file.partition));
    const std::int64_t lost = std::ssize(deleted.at(file.path));
    if (compared.contains(file.path) || lost * kRowsPerDeletedRow > file.record_count ||
        (lost > 0 && file.size <= kTrivialBytes)) {
      chosen.push_back(file);
      if (lost < file.record_count) rewritten.insert(partition);
    } else if (file.size < kSmallFileBytes) {
      small[partition].push_back(&file);
    }
  }
  for (auto& [partition, files] : small) {
    std::ranges::stable_sort(files, {}, &LiveFile::size);
    std::int64_t bytes = std::ranges::fold_left(
        files, std::int64_t{0}, [](auto sum, const LiveFile* file) { return sum + file->size; });
    for (; !files.empty() &&
           files.back()->size > std::max(kTrivialBytes, kWorthRewriting * (bytes - files.back()->size));
         files.pop_back()) {
      bytes -= files.back()->size;
    }
    std::ranges::sort(files);  // back into the scan's order, oldest first
    for (const LiveFile* file : files) {
      if (files.size() > 1 || rewritten.contains(partition)) chosen.push_back(*file);
    }
  }
  return chosen;
}

Result<std::vector<std::vector<LiveFile>>> group_for_rewriting(const TableMetadata& table,
                                                               const std::vector<LiveFile>& files) {
  struct Open {
    std::size_t group = 0;
    std::int64_t bytes = kGroupBytes;
  };
  std::vector<std::vector<LiveFile>> groups;
  std::map<std::tuple<int, std::string, bool>, Open> open;
  for (const LiveFile& file : files) {
    // A load may replace a small file at any time, which must not undo the long work on a large one.
    Open& last = open[{file.spec_id, TRY(table.bind(file.spec_id)).key(file.partition),
                       file.size < kSelfCompactedBytes}];
    if (last.bytes + file.size > kGroupBytes) {
      last = {groups.size(), 0};
      groups.emplace_back();
    }
    groups[last.group].push_back(file);
    last.bytes += file.size;
  }
  return groups;
}

DeleteMerge choose_delete_files(const Scan& scan, const RowPositions& deleted) {
  std::map<std::string_view, const LiveFile*> unserved;
  for (const LiveFile& file : scan.data) {
    if (!deleted.at(file.path).empty()) unserved[file.path] = &file;
  }
  std::map<std::string_view, int> naming;  // how many files name a path; under the empty one, several paths
  for (const LiveFile& file : scan.deletes) {
    if (file.content == FileContent::kPositionDeletes) ++naming[delete_target(file)];
  }
  DeleteMerge merge;
  for (const LiveFile& file : scan.deletes) {
    if (file.content != FileContent::kPositionDeletes) continue;
    const auto data = unserved.find(delete_target(file));
    if (data != unserved.end() && data->second->spec_id == file.spec_id && naming.at(data->first) == 1 &&
        !naming.contains("")) {
      unserved.erase(data);
    } else {
      merge.to_drop.push_back(file);
    }
  }
  for (const LiveFile* file : std::views::values(unserved)) merge.to_write_for.push_back(*file);
  return merge;
}

}  // namespace tarn
