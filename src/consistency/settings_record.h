#pragma once

#include <map>
#include <set>
#include <string>

#include "project/pipeline.h"
#include "table/loaded_record.h"

namespace tarn {

// The settings that a pipeline's rows in a table were made under, beside those of its file today. It is a
// table property, and so follows the rows through branches and rollbacks. A table that has none takes the
// file's.
class SettingsRecord {
 public:
  static Result<SettingsRecord> of(const Pipeline& pipeline, const std::string& id,
                                   const std::optional<Table>& table, const LoadedRecord& loaded);

  // The id of the pipeline that loads the table in mode overwrite, if one does.
  static std::optional<std::string> overwriter_of(const Table& table);

  // The loaded crawls whose rows were made under other settings, and the keys that differ.
  const Ranges& outdated() const { return outdated_; }
  std::string edited_keys() const;
  // The mode or the key is another, so new rows cannot join the old.
  bool forbids_loads() const;
  // The old crawls themselves do not suit the new mode: they hold only what was new where it needs
  // everything, or the reverse.
  bool forbids_replay() const;
  // As they are, the rows would mean something else: ended ones would be current, or children have other
  // parents.
  bool forbids_keeping_rows() const;

  // How many rows with a rescued value the user has chosen to leave.
  std::int64_t accepted_rescued() const { return accepted_rescued_; }
  void accept_rescued(std::int64_t rows) { accepted_rescued_ = rows; }

  // The property for a commit that makes the rows of these crawls anew.
  iceberg::Properties::value_type after(const Ranges& redone) const;

 private:
  using Settings = std::map<std::string, std::string>;

  bool differs(const std::string& key) const;

  std::string property_;
  Settings stored_, present_;
  std::set<std::string> edited_;
  Ranges outdated_;
  std::int64_t accepted_rescued_ = 0;
};

}  // namespace tarn
