#pragma once

// What the server says of its tables.

#include "source/database/connection.h"
#include "source/database/mysql/session.h"

namespace tarn::database::mysql {

// Those of the session's database; or those of all, if it has none.
Result<std::vector<ListedTable>> list_tables(Session& session);

std::string qualified(const TableRef& table);

Result<Relation> describe_table(Session& session, const TableRef& table);
Result<Relation> describe_values(Session& session, const std::string& values, const std::string& from);

// By its primary key, in whose order InnoDB stores it.
Result<std::vector<std::string>> ranges_of(Session& session, const TableRef& table);

}  // namespace tarn::database::mysql
