#pragma once

// The catalog of a Singer tap:
// https://github.com/singer-io/getting-started/blob/master/docs/DISCOVERY_MODE.md

#include <string>
#include <vector>
#include "source/source.h"

namespace tarn::command {

// One entry of a tap's catalog, under what the pipeline file says of it.
class TapStream {
 public:
  // `metadata` is put over the tap's own for the stream.
  TapStream(Json entry, const Json& metadata);

  // Whether its messages may go by this name.
  bool is_named(std::string_view name) const;

  std::vector<std::string> key() const;
  std::string replication_key() const;

  // Text that changes with how it is replicated.
  std::string replication() const {
    return dump(elements(metadata_, "replication-method")) + replication_key();
  }

  // Whether it is known to be sent whole each time.
  bool is_whole() const { return is_whole_; }

  // With this stream alone selected.
  Json catalog(const Discovery& all) const;

 private:
  Json entry_;
  Json metadata_;
  bool is_whole_ = false;
};

// From what the tap has printed: its catalog, or else the messages of a whole run.
Result<Discovery> streams_in(const std::string& output);

}  // namespace tarn::command
