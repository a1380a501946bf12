#pragma once

// What a lake should hold, worked out from the story alone. It shares no code with Tarn.

#include <map>
#include <string>
#include <vector>

#include "simulation/story.h"

namespace tarn::simulation {

// Each row as text: an item's `id` and `seq`, a tag's `parent_id` and `value`, a reject's `record`, or a
// signal's `hr`. In a history the first two go on with `_valid_from` and `_valid_to`. Sorted.
using Rows = std::vector<std::string>;

struct Holdings {
  // A table, its rejects and its child change in one commit.
  struct Branch {
    Rows items;
    Rows rejects;
    Rows tags;

    bool operator==(const Branch&) const = default;
  };

  std::map<std::string, Branch> branches;
  Rows signals;

  std::string text() const;
};

// After the story's first `done` commands.
Holdings expected_holdings(const Story& story, std::size_t done);

}  // namespace tarn::simulation
