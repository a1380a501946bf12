#pragma once

#include <optional>

#include "datafile/delete_writer.h"
#include "table/pending_snapshot.h"

namespace tarn {

// Data files, and new ones with the rows that they had left, for a compaction that loads may overtake.
class FileRewrite {
 public:
  // The arguments but the scan must outlive it. It deletes the new files, unless keep() was called.
  FileRewrite(ObjectStore& store, const iceberg::TableMetadata& table, iceberg::Scan inputs)
      : store_(store), table_(table), inputs_(std::move(inputs)) {}
  FileRewrite(const FileRewrite&) = delete;
  ~FileRewrite();

  // On all cores.
  Status write();
  // On one, and notes where each row goes. The files are of one partition.
  Status write_traced(const query::Connection& database);

  const std::vector<iceberg::LiveFile>& inputs() const { return inputs_.data; }
  const std::vector<iceberg::DataFile>& outputs() const { return outputs_; }

  // The rows that the new files must lose, since the old ones have lost them between `before` and `now`. None
  // if that cannot be told, or if a row has come back.
  std::optional<iceberg::RowPositions> catch_up(const iceberg::RowPositions& before,
                                                const iceberg::RowPositions& now) const;
  void keep() { is_kept_ = true; }

 private:
  // Rows that follow each other in an old file, and in the new ones taken as one.
  struct Run {
    std::int64_t from, to, rows;
  };

  ObjectStore& store_;
  const iceberg::TableMetadata& table_;
  const iceberg::Scan inputs_;
  std::vector<iceberg::DataFile> outputs_;
  std::map<std::string, std::vector<Run>> runs_;  // in the order of `from`; empty if it is not traced
  bool is_kept_ = false;
};

}  // namespace tarn
