#pragma once

// What PostgreSQL's catalog says of tables, in a few queries however many they are.

#include <map>
#include <span>

#include "source/database/connection.h"
#include "source/database/postgres/session.h"

namespace tarn::database::postgres {

struct Attribute {
  int number = 0;
  char generated = 0;       // `s` if stored, `v` if virtual
  bool has_filler = false;  // rows from before it was added read as its default
};

struct Described {
  Oid oid = 0;
  char kind = 'r';  // relkind
  Relation relation;
  std::map<std::string, Attribute> attributes;
  std::string definition;  // changes when a column is added, dropped or altered
  std::int64_t bytes = 0;
  std::int64_t blocks = 0;  // of it, or of its largest partition; 0 if its rows have no ctid
};

Result<std::vector<ListedTable>> list_tables(Session& session, bool for_log);

// Without those that do not exist.
Result<std::map<TableRef, Described>> describe_tables(Session& session, std::span<const TableRef> tables);

std::string qualified(const TableRef& table);

// As a parameter of type oid[].
std::string oid_list(const std::map<TableRef, Described>& tables);

}  // namespace tarn::database::postgres
