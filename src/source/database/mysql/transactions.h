#pragma once

// What InnoDB tells of other sessions' transactions. It tells only a user with the right PROCESS.

#include <optional>
#include <set>

#include "source/database/mysql/session.h"

namespace tarn::database::mysql {

constexpr auto kBeginSnapshot = "START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT";

// Whether the rows may come from transactions on another server.
Result<bool> is_replica(Session& session);

// As Connection::open_transactions().
Result<std::optional<std::set<std::string>>> list_transactions(Session& session);

// The id that the next writing transaction will get; none if one is open, or if that cannot be told. Between
// two equal answers nothing was committed, so all snapshots that were taken between them are the same.
Result<std::optional<std::string>> quiet_mark(Session& session);

}  // namespace tarn::database::mysql
