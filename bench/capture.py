"""Updates to the orders in PostgreSQL, applied from its log: how fast, and how soon each is readable."""

import json
import math
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from bench.changes import rows_of
from bench.databases import DATABASE, LOAD_TIMEOUT, TABLE, Source, orders_in_postgres
from bench.harness import MB, Bench, BenchError, Contender, Lake, Outcome, Usage, expect_equal, query, quoted
from bench.orders import FACTOR, ORDERS, ROWS, SUMS, TARN
from bench.peers import databases as peers
from tools.stack.postgres import Postgres

UPDATES = 1_000_000
TRANSACTION = 1_000
RECVLOGICAL = "pg_recvlogical, no output"
COLUMNS = "id, customer, amount, status, note, score, created"
CHANGED = "status = 'changed'"
STRIDE = 2_654_435_761  # a prime, so that its multiples are scattered over the ids and meet none twice

SECONDS = 600
RATE = 1_000
SMALL_TRANSACTION = 10
CATCH_UP_SECONDS = 120


@dataclass(frozen=True)
class Application:
    """Updates each row at most once, marks it as changed, and sets `created` to the transaction's start."""

    server: Postgres
    source: Source

    def update(self, count: int, each: int, rate: float = math.inf) -> None:
        """In one session, so the transactions commit in the order of their times."""
        command = [*self.server.client(self.source.url), "--quiet"]
        with subprocess.Popen(command, env=self.server.env, stdin=subprocess.PIPE, text=True) as session:
            start = time.monotonic()
            for first in range(0, count, each):
                time.sleep(max(0, start + first / rate - time.monotonic()))
                numbers = range(first, min(first + each, count))
                ids = ",".join(str(number * STRIDE % self.source.rows) for number in numbers)
                sql = (
                    f"UPDATE orders SET {CHANGED}, amount = amount + 1, created = now() WHERE id IN ({ids});"
                )
                print(sql, file=session.stdin, flush=True)
        if session.returncode != 0:
            raise BenchError(f"psql ended with {session.returncode}")

    def changed_rows(self, count: int, file: Path) -> str:
        """SQL for the changed rows, as the database has them."""
        dump = rf"\copy (SELECT * FROM orders WHERE {CHANGED}) TO {quoted(file)} CSV HEADER"
        printed = self.server.query(self.source.url, dump, LOAD_TIMEOUT)
        expect_equal("the changed rows and the updates", printed, f"COPY {count}")
        types = "['BIGINT', 'INT', 'DECIMAL(12,2)', 'VARCHAR', 'VARCHAR', 'DOUBLE', 'TIMESTAMPTZ']"
        return f"read_csv({quoted(file)}, header = true, types = {types})"

    def checker(self, changed: str) -> Callable[[Lake], None]:
        unchanged = f"FROM ({ORDERS.format(rows=self.source.rows)}) ANTI JOIN {changed} USING (id)"
        expected = query(f"SELECT {SUMS} FROM ({unchanged} UNION ALL FROM {changed})")

        def check(lake: Lake) -> None:
            found = query(f"SELECT {SUMS} FROM ({rows_of(lake.table(TABLE), COLUMNS)})")
            expect_equal("the sums of the database and of Tarn", found, expected)

        return check


@contextmanager
def application(bench: Bench, rows: int) -> Iterator[Application]:
    slots = str(3 * bench.repeat + 10)  # with some to spare, which a copy may hold for a while
    with orders_in_postgres(bench, rows, wal_level="logical", max_replication_slots=slots) as (
        server,
        source,
    ):
        yield Application(server, source)


def apply(bench: Bench, factor: int, with_peers: bool) -> dict[str, Outcome]:
    """Every turn has a slot of its own from before the updates, so all read the same log."""
    updates, turns = bench.scaled(factor * UPDATES), range(bench.repeat if with_peers else 1)
    with application(bench, bench.scaled(factor * ROWS)) as shop:
        server, url = shop.server, shop.source.url
        lakes = {
            f"turn{n}": shop.source.lake(bench.scratch / f"lake{n}", f"turn{n}", changes=True) for n in turns
        }
        first_copy = Usage.of([lake.run(pipeline) for pipeline, lake in lakes.items()])
        bench.report(f"{TARN}'s first copy", first_copy)

        slow = bench.slow_peers if with_peers else None
        slots = [f"peer{n}" for n in range(len(turns) * (with_peers + bool(slow)))]
        server.query(url, f"CREATE PUBLICATION {peers.PUBLICATION} FOR TABLE orders")
        for slot in slots:
            server.query(url, f"SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')")

        shop.update(updates, TRANSACTION)
        end = server.query(url, "SELECT pg_current_wal_lsn()")
        check = shop.checker(shop.changed_rows(updates, bench.scratch / "changed.csv"))
        server.query(url, "CHECKPOINT", LOAD_TIMEOUT)
        bench.report("input", f"{updates:,} updates in {math.ceil(updates / TRANSACTION):,} transactions")

        def with_tarn(_: Path) -> Outcome:
            pipeline, lake = lakes.popitem()
            usage = lake.run(pipeline)
            check(lake)
            return Outcome(usage, [])

        contenders: dict[str, Contender] = {TARN: with_tarn}
        if with_peers:
            discard = partial(peers.discard_changes, server, DATABASE)
            contenders[RECVLOGICAL] = lambda _: Outcome(discard(slots.pop(), end), [])
        if slow:
            count = partial(peers.count_changes, slow, server, DATABASE)
            name = f"Debezium {peers.debezium_version(slow)}, no output"
            contenders[name] = lambda folder: Outcome(count(slots.pop(), updates, folder), [])
        outcomes = bench.take_turns(contenders, lambda _name, _files: None, len(turns))
    bench.target("under 400 MB", max(first_copy.peak_bytes, outcomes[TARN].usage.peak_bytes) < 400 * MB)
    return outcomes


def throughput(bench: Bench) -> None:
    tarn, recvlogical, *debezium = (outcome.usage.seconds for outcome in apply(bench, 1, True).values())
    bench.target("at least 0.8 times as fast as pg_recvlogical", recvlogical >= 0.8 * tarn)
    if debezium:
        bench.target("at least 2 times as fast as Debezium", debezium[0] >= 2 * tarn)


def large(bench: Bench) -> None:
    apply(bench, FACTOR, with_peers=False)


def changes_in(lake: Lake, ref: str = "main") -> tuple[int, float | None]:
    """How many changes the table has at a commit, and the time of the newest."""
    rows = rows_of(lake.table(TABLE, ref), "status, created")
    [(count, newest)] = query(f"SELECT count(*), max(epoch(created)) FROM ({rows}) WHERE {CHANGED}")
    return count, newest


def delays(lake: Lake, times: list[float]) -> list[float]:
    """For the change at each of the sorted times, the seconds until the first commit that holds it."""
    result: list[float] = []
    for commit in reversed(json.loads(lake.tarn("log", "--json"))):
        committed = datetime.fromisoformat(commit["time"]).timestamp()
        if TABLE not in commit["changed"] or committed < times[0]:
            continue
        count, newest = changes_in(lake, commit["hash"])
        expect_equal("a commit's newest change and its count", newest, times[count - 1] if count else None)
        result += [committed - made for made in times[len(result) : count]]
    expect_equal("the changes in the commits and those made", len(result), len(times))
    return result


def latency(bench: Bench) -> None:
    updates = RATE * bench.scaled(SECONDS)
    with application(bench, bench.scaled(ROWS, least=updates)) as shop:
        lake = shop.source.lake(bench.scratch / "lake", "follow", changes=True, schedule="@every 5s")
        lake.run("follow")
        with lake.serve():
            shop.update(updates, SMALL_TRANSACTION, RATE)
            deadline = time.monotonic() + CATCH_UP_SECONDS
            while changes_in(lake)[0] < updates:
                if time.monotonic() > deadline:
                    raise BenchError(f"changes are missing {CATCH_UP_SECONDS} s after the last was made")
                time.sleep(1)
        changed = shop.changed_rows(updates, bench.scratch / "changed.csv")
        shop.checker(changed)(lake)

    times = [made for (made,) in query(f"SELECT epoch(created) FROM {changed} ORDER BY 1")]
    seconds = times[-1] - times[0]
    bench.report("input", f"{updates:,} updates in {seconds:.1f} s, to {shop.source.rows:,} rows")
    bench.target(f"the database kept up {RATE:,} updates a second", updates / seconds >= 0.99 * RATE)
    waited, fifth = delays(lake, times), updates // 5
    for name, part in ("first", sorted(waited[:fifth])), ("last", sorted(waited[-fifth:])):
        median, high = part[fifth // 2], part[fifth * 99 // 100]
        bench.report(f"the {name} fifth", f"median {median:.2f} s, 99th percentile {high:.2f} s")
        bench.target(f"99% of the {name} fifth are readable within 10 s", high <= 10)
