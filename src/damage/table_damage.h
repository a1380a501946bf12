#pragma once

// What is damaged in the current version of a table, and what repairs it. A table's rejects and tombstones
// count as part of it, since they are rebuilt with it.

#include <string>
#include <utility>
#include <vector>

#include "datafile/inspector.h"
#include "lake/lake.h"

namespace tarn {

// The crawls that may have had rows in damaged files.
struct Loss {
  bool is_total = false;
  std::vector<std::pair<std::string, std::string>> run_ids;  // each file's least and greatest

  bool touches(const CrawlRecord& crawl) const;
};

struct TableDamage {
  TableName table;
  iceberg::Damage files;
  Loss loss;
};

struct Repair {
  std::vector<std::string> commands;  // in order; none if Tarn cannot rebuild it
  std::string advice;                 // in that case

  // A sentence that has the one or the other.
  std::string text() const;
};

// The table, and then its companions, whether or not they exist.
std::vector<TableName> with_companions(const Lake& lake, const TableName& table);
// The table whose companion this is, or else the same.
TableName owner_of(const Lake& lake, const TableName& table);
// Also where that file is damaged. Empty if there is no such table.
Result<std::string> metadata_location_of(const Lake& lake, const TableName& table);

// On the lake's branch.
Result<TableDamage> find_damage(const Lake& lake, const TableName& table, iceberg::Inspector& inspector);
Result<Repair> repair_for(const Lake& lake, const TableDamage& damage);

// False if its pages were pruned, or its files are gone.
Result<bool> can_load_again(const Lake& lake, const CrawlRecord& crawl);

}  // namespace tarn
