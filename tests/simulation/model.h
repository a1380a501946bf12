#pragma once

// What a lake should hold, worked out from the story alone. It shares no code with Tarn.

#include <map>
#include <string>
#include <vector>

#include "simulation/story.h"

namespace tarn::simulation {

// The values of each row's telling columns, joined by spaces. Sorted.
using Rows = std::vector<std::string>;

struct TableShape {
  std::string name;
  std::vector<std::string> columns;
};

inline const TableShape items_table{"shop.items", {"id", "seq"}};
inline const TableShape rejects_table{"shop.items_rejects", {"record"}};
inline const TableShape signals_table{"scraper.signals", {"hr"}};

struct Holdings {
  // A table and its rejects change in one commit.
  struct Branch {
    Rows items;
    Rows rejects;

    bool operator==(const Branch&) const = default;
  };

  std::map<std::string, Branch> branches;
  Rows signals;

  std::string text() const;
};

// After the story's first `done` commands.
Holdings expected_holdings(const Story& story, std::size_t done);

}  // namespace tarn::simulation
