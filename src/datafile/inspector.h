#pragma once

#include <functional>
#include <map>
#include <string>

#include "iceberg/manifest.h"

namespace tarn::iceberg {

// Missing and damaged files, by URI, each with the message that says so.
using Damage = std::map<std::string, std::string>;

// Finds the damaged files of snapshots. Each file is read once, however many snapshots have it.
class Inspector {
 public:
  // Looks at a file of rows or deletes. It is called on several threads.
  using FileCheck = std::function<Status(const TableMetadata&, const DataFile&)>;

  Inspector(ObjectStore& store, FileCheck check) : store_(store), check_(std::move(check)) {}

  // Nothing is known of what a damaged list or manifest names. Any error but kDamaged ends the inspection.
  Result<Damage> inspect(const TableMetadata& table, const Snapshot* snapshot);
  std::int64_t files_seen() const { return std::ssize(seen_); }

 private:
  // `root` is the one file that the snapshot names.
  Result<Damage> inspect(const TableMetadata& table, const Snapshot& snapshot, const std::string& root);
  Result<Damage> inspect(const TableMetadata& table, const Manifest& manifest);

  ObjectStore& store_;
  const FileCheck check_;
  std::map<std::string, Damage> seen_;  // for each file, its own damage or that of the files that it names
};

// Reads every byte of a Parquet file or a deletion vector. Of any other file, only the size can be checked.
Status check_contents(ObjectStore& store, const TableMetadata& table, const DataFile& file);

}  // namespace tarn::iceberg
