#pragma once

// Slots, and the messages of pgoutput. See "Streaming Replication Protocol" and "Logical Replication Message
// Formats" in PostgreSQL's manual.

#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "source/database/postgres/session.h"

namespace tarn::database::postgres {

// A place in the log.
using Lsn = std::uint64_t;
std::string format_lsn(Lsn lsn);
Lsn parse_lsn(std::string_view text);

// A snapshot sees exactly the transactions whose commits are before its place.
struct SlotSnapshot {
  Session session;  // it lasts until this is closed, and so does a temporary slot
  std::string name;
  Lsn place = 0;
};

constexpr auto kAwaitsWriters =
    "the copy begins once the transactions that are now writing in PostgreSQL have ended";

// Waits until the transactions that are writing have ended. An empty name gives a temporary slot.
Result<SlotSnapshot> create_slot(const std::string& url, const std::string& name);

// Lets the server forget all that is before the place.
Status advance_slot(Session& session, const std::string& slot, Lsn place);
Status drop_slot(Session& session, const std::string& slot);

// All that has been committed by now is before it.
Result<Lsn> end_of_log(Session& session);

struct Value {
  enum class Kind : char { kNull = 'n', kUnchanged = 'u', kText = 't' };

  Kind kind = Kind::kNull;
  std::string_view text;
};

struct Transaction {
  Lsn commit = 0;  // where its commit begins
  Timestamp time;
  std::uint32_t id = 0;
};

struct Change {
  Oid table = 0;
  bool is_insert = false;
  bool is_old_row_whole = false;  // and not only the columns of its identity
  std::vector<Value> old_row;     // empty if it has none, as when the key stays
  std::vector<Value> new_row;     // empty for a delete
};

// Gets whole transactions, in the order of their commits.
class ChangeSink {
 public:
  virtual ~ChangeSink() = default;
  // Before a table's first change, and whenever its columns may have changed.
  virtual void name_columns(Oid table, const std::vector<std::string>& names,
                            const std::vector<std::string>& identity) = 0;
  virtual Status apply(const Transaction& transaction, const Change& change) = 0;
  virtual Status truncate(const Transaction& transaction, Oid table) = 0;
};

struct LogRange {
  std::string slot;
  std::string publication;
  Lsn from = 0;
  Lsn to = 0;
};

// Hands over the transactions whose commits begin in [from, to), and returns the place to go on from. It
// confirms nothing to the server.
Result<Lsn> read_log(const std::string& url, const LogRange& range, ChangeSink& sink);

}  // namespace tarn::database::postgres
