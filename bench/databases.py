"""The orders in PostgreSQL or MySQL, copied into a committed table, beside the peers that do the same."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bench.harness import (
    MB,
    Bench,
    Contender,
    Lake,
    Outcome,
    data_files,
    expect_equal,
    parquet,
    query,
    quoted,
    version_in,
)
from bench.orders import FACTOR, ORDERS, ROWS, SUMS, TARN
from bench.peers import databases as peers
from tools.stack.mysql import mysql
from tools.stack.postgres import Postgres, postgres

DATABASE = "shop"
TABLE = "shop.orders"
LOAD_TIMEOUT = 3600
CREATE = """CREATE TABLE orders (id bigint NOT NULL, customer integer, amount decimal(12,2), status {text},
                                 note {text}, score double precision, created {time})"""
POSTGRES_SETTINGS = {
    "timezone": "UTC",
    "shared_buffers": "1GB",
    "autovacuum": "off",  # which would take a core from whoever has the turn
    "full_page_writes": "off",  # so that the log's size does not depend on when checkpoints fall
}
MYSQL_SETTINGS = {
    "default-time-zone": "+00:00",
    "innodb-buffer-pool-size": "2G",  # InnoDB bypasses the page cache
    "local-infile": "ON",
    "skip-log-bin": "ON",
    "tls-version": "",  # or else Tarn would encrypt, and ConnectorX would not
}


@dataclass(frozen=True)
class Source:
    """A database with the table `orders`."""

    url: str
    password: str
    table: str
    rows: int

    def lake(self, folder: Path, pipeline: str, changes: bool = False, **settings: Any) -> Lake:
        lake = Lake(folder, {"PASSWORD": self.password})
        url = self.url.replace(self.password, "${PASSWORD}")
        database = {"url": url, "tables": [self.table]} | ({"changes": True} if changes else {})
        file = {"source": {"database": database}, "table": "shop.{{ stream }}", **settings}
        lake.write(f"pipelines/{pipeline}.yaml", file)
        return lake

    def copy_with_tarn(self, folder: Path) -> Outcome:
        lake = self.lake(folder, "copy")
        return Outcome(lake.run("copy"), data_files(lake.table(TABLE)))


def csv_parts(bench: Bench, rows: int) -> Iterator[str]:
    """The orders, a part at a time in one file, whose path is quoted for SQL. Times are in UTC."""
    bench.report("loading the database", f"{rows:,} rows")
    file = bench.scratch / "part.csv"
    for first in range(0, rows, ROWS):
        query(f"""COPY (SELECT * REPLACE (make_timestamp(epoch_us(created)) AS created)
                        FROM ({ORDERS.format(rows=min(first + ROWS, rows))}) WHERE id >= {first})
                  TO {quoted(file)} (HEADER false)""")
        yield quoted(file)
        file.unlink()


@contextmanager
def orders_in_postgres(bench: Bench, rows: int, **settings: str) -> Iterator[tuple[Postgres, Source]]:
    with postgres(POSTGRES_SETTINGS | settings) as server:
        url = server.new_database(DATABASE)
        server.query(url, CREATE.format(text="text", time="timestamptz"))
        for part in csv_parts(bench, rows):
            server.query(url, rf"\copy orders FROM {part} CSV", LOAD_TIMEOUT)
        # Otherwise the first reader would mark each row as committed, and write every page.
        for sql in "VACUUM (FREEZE, ANALYZE)", "ALTER TABLE orders ADD PRIMARY KEY (id)", "CHECKPOINT":
            server.query(url, sql, LOAD_TIMEOUT)
        yield server, Source(url, server.password, "public.orders", rows)


@contextmanager
def orders_in_mysql(bench: Bench, rows: int) -> Iterator[Source]:
    with mysql("mysql", MYSQL_SETTINGS) as server:
        url = server.new_database(DATABASE)
        server.query(url, CREATE.format(text="varchar(32)", time="timestamp(6)"))
        server.query(url, "ALTER TABLE orders ADD PRIMARY KEY (id); ALTER INSTANCE DISABLE INNODB REDO_LOG")
        for part in csv_parts(bench, rows):
            load = f"LOAD DATA LOCAL INFILE {part} INTO TABLE orders FIELDS TERMINATED BY ','"
            server.query(url, load, LOAD_TIMEOUT)
        # This writes the pages out, which the server would otherwise do during the first turns.
        server.query(url, "ALTER INSTANCE ENABLE INNODB REDO_LOG; ANALYZE TABLE orders", LOAD_TIMEOUT)
        yield Source(url, server.password, "orders", rows)


def compare(
    bench: Bench, source: Source, rivals: dict[str, tuple[Contender, float]], repeat: int = 0
) -> None:
    """Each rival comes with how many times as fast as it Tarn must be."""
    sums = query(f"SELECT {SUMS} FROM ({ORDERS.format(rows=source.rows)})")

    def check(name: str, files: list[Path]) -> None:
        found = query(f"SELECT {SUMS} FROM {parquet(files)}")
        expect_equal(f"the sums of the input and of {name}", found, sums)

    contenders = {TARN: source.copy_with_tarn} | {name: rival for name, (rival, _) in rivals.items()}
    outcomes = bench.take_turns(contenders, check, repeat)
    tarn = outcomes[TARN].usage
    for name, (_, speed) in rivals.items():
        met = outcomes[name].usage.seconds >= speed * tarn.seconds
        bench.target(f"at least {speed} times as fast as {name.split()[0]}", met)
    bench.target("under 400 MB", tarn.peak_bytes < 400 * MB)


def connectorx(environment: Path, source: Source, speed: float) -> dict[str, tuple[Contender, float]]:
    name = f"ConnectorX {version_in(environment, 'connectorx')}, no commit"
    return {name: (partial(peers.copy_to_parquet, environment, "connectorx", source.url), speed)}


def from_postgres(bench: Bench) -> None:
    with orders_in_postgres(bench, bench.scaled(ROWS)) as (_, source):
        rivals: dict[str, tuple[Contender, float]] = {}
        if slow := bench.slow_peers:
            duckdb = partial(peers.copy_to_parquet, slow.dlt, "duckdb", source.url)
            rivals[f"DuckDB {version_in(slow.dlt, 'duckdb')}, no commit"] = duckdb, 1.0
            rivals |= connectorx(slow.dlt, source, 2)
            dlt = partial(peers.copy_with_dlt, slow.dlt, source.url)
            rivals[f"dlt {version_in(slow.dlt, 'dlt')}, with PyArrow"] = dlt, 5
        compare(bench, source, rivals)


def from_mysql(bench: Bench) -> None:
    with orders_in_mysql(bench, bench.scaled(ROWS)) as source:
        compare(bench, source, connectorx(bench.slow_peers.dlt, source, 1.5) if bench.slow_peers else {})


def from_large_postgres(bench: Bench) -> None:
    with orders_in_postgres(bench, bench.scaled(FACTOR * ROWS)) as (_, source):
        compare(bench, source, {}, repeat=1)


def from_large_mysql(bench: Bench) -> None:
    with orders_in_mysql(bench, bench.scaled(FACTOR * ROWS)) as source:
        compare(bench, source, {}, repeat=1)
