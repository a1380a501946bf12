#include "source/database/mysql/transactions.h"

#include <algorithm>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/random.h"
#include "base/text.h"
#include "source/database/connection.h"

namespace tarn::database::mysql {
namespace {

// Of a line like "---TRANSACTION 1835, ACTIVE 3 sec". One that has only read has no id, and shows its
// address.
bool tells_of_writer(std::string_view line) {
  constexpr std::string_view kStart = "---TRANSACTION ";
  constexpr std::int64_t kAboveAllIds = std::int64_t{1} << 48;
  if (!line.starts_with(kStart) || line.contains(", not started")) return false;
  const std::string_view id = line.substr(kStart.size(), line.find(',') - kStart.size());
  return !id.starts_with("(0x") && parse_integer(id).value_or(0) < kAboveAllIds;
}

}  // namespace

Result<bool> is_replica(Session& session) {
  return TRY(session.query_one(R"sql(
      SELECT CONCAT(@@read_only) NOT IN ('0', 'OFF') OR @@innodb_read_only OR EXISTS (
        SELECT 1 FROM information_schema.processlist WHERE user = 'system user' AND command <> 'Daemon'))sql"))
             [0] == "1";
}

// The list comes from a cache, which is filled anew only once nobody has read it for 100 ms. It is fresh if
// it shows this very query. A transaction's id changes at its first write, so that is no name for it.
Result<std::optional<std::set<std::string>>> list_transactions(Session& session) {
  constexpr int kTries = 5;
  for (int tries = 1; tries <= kTries; ++tries) {
    TRY(session.query(kBeginSnapshot));
    const auto rows = session.query(fmt::format(R"sql(
        SELECT trx_query LIKE '%{}%', trx_is_read_only, trx_mysql_thread_id, trx_started
        FROM information_schema.innodb_trx)sql",
                                                random_hex(16)));
    TRY(session.query("ROLLBACK AND NO CHAIN NO RELEASE"));
    if (failed_with(rows, ErrorKind::kTransient)) return std::unexpected(rows.error());
    if (!rows) break;
    std::set<std::string> open;
    bool is_fresh = false;
    for (const Texts& row : *rows) {
      is_fresh |= row[0] == "1";
      // A prepared transaction may have left its connection.
      if (row[0] != "1" && row[1] != "1")
        open.insert(row[2] == "0" ? kRenamedTransaction : row[2] + " " + row[3]);
    }
    if (is_fresh) return open;
    system_clock().sleep_for(std::chrono::milliseconds(80 + 30 * tries));
  }
  return std::nullopt;
}

Result<std::optional<std::string>> quiet_mark(Session& session) {
  const auto reply = session.query_one("SHOW ENGINE INNODB STATUS");
  if (failed_with(reply, ErrorKind::kTransient)) return std::unexpected(reply.error());
  if (!reply || reply->back().contains("... truncated...")) return std::nullopt;
  const auto lines = split(reply->back(), '\n');
  const auto mark =
      std::ranges::find_if(lines, [](auto line) { return line.starts_with("Trx id counter "); });
  if (mark == lines.end() || std::ranges::any_of(lines, tells_of_writer)) return std::nullopt;
  return std::string(*mark);
}

}  // namespace tarn::database::mysql
