#pragma once

// The settings, the rights and the publication that following the log needs.

#include "source/database/postgres/logged_tables.h"

namespace tarn::database::postgres {

// Each finding that is not kOk has the SQL that cures it. `has_slot` if the chain has its own already.
Result<std::vector<Advice>> examine_server(Session& session, const LogPosition& position, bool has_slot);
Result<std::vector<Advice>> examine_tables(Session& session, const LogPosition& position,
                                           const LoggedTables& tables);

// All that have failed, as one error.
Status require(const std::vector<Advice>& findings);

// Gives Tarn's own publication just those of the tables that may be in one. Returns whether that changed it.
Result<bool> publish(Session& session, const LogPosition& position, const LoggedTables& tables);

}  // namespace tarn::database::postgres
