#pragma once

// Which of a database's tables a file stands for. Each is a stream.

#include "source/database/connection.h"

namespace tarn::database {

// A stream's details.
struct DiscoveredTable {
  TableRef table;
  std::vector<std::string> key;
  std::vector<std::string> excluded_by_file;  // the columns, each of which some table has

  static Result<DiscoveredTable> parse(const Json& details);
};

// `excluded_columns` are those that the file leaves out of every table.
Result<Discovery> discover_tables(const Settings& settings, const std::vector<std::string>& excluded_columns);

}  // namespace tarn::database
