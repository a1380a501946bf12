"""The trades and the events, as each loader is told of them, and their generated files."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from bench import make_workload
from bench.harness import Bench, expect_equal, parquet, query, quoted

type Sums = tuple[Any, ...]


@dataclass(frozen=True)
class Workload:
    name: str
    rows: int
    columns: dict[str, Any]  # as Tarn declares them; each peer makes the same
    sums: str  # exact, and over every column
    duckdb_query: str  # over FILES
    arrow_records: pa.Schema
    spark_records: str
    # From the records as they are read, or inferred, to the columns:
    arrow_columns: Callable[[pa.Table], pa.Table] = lambda records: records
    spark_columns: str = "SELECT * FROM records"
    inferred_columns: str = "*"

    def in_duckdb(self, files: Path) -> str:
        return self.duckdb_query.replace("FILES", quoted(files))

    def sums_of_input(self, files: Path) -> Sums:
        return query(f"SELECT {self.sums} FROM ({self.in_duckdb(files)})")[0]

    def check(self, writer: str, files: list[Path], expected: Sums, columns: str = "*") -> None:
        found = query(f"SELECT {self.sums} FROM (SELECT {columns} FROM {parquet(files)})")[0]
        expect_equal(f"the sums of the input and of {writer}", found, expected)

    def cached_input(self, bench: Bench) -> Path:
        rows = bench.scaled(self.rows)
        folder = bench.data / (self.name if rows == self.rows else f"{self.name}-{rows}")
        if not folder.exists():
            bench.report("generating", folder)
            make_workload.write(self.name, rows, bench.scratch / "input")
            (bench.scratch / "input").rename(folder)
        return folder


def _trade_columns(records: pa.Table) -> pa.Table:
    names = {"quoteQty": "quote_qty", "isBuyerMaker": "is_buyer_maker", "isBestMatch": "is_best_match"}
    time = records["time"].cast(pa.timestamp("ms", "UTC")).cast(pa.timestamp("us", "UTC"))
    return records.drop_columns("time").append_column("time", time).rename_columns(names)


TRADES = Workload(
    name="trades",
    rows=5_000_000,
    columns={
        "id": "long",
        "price": "decimal(18,8)",
        "qty": "decimal(18,8)",
        "quote_qty": {"from": "quoteQty", "type": "decimal(18,8)"},
        "time": {"type": "timestamptz", "unit": "ms"},
        "is_buyer_maker": {"from": "isBuyerMaker", "type": "boolean"},
        "is_best_match": {"from": "isBestMatch", "type": "boolean"},
    },
    sums="""count(*), sum(id), sum(price), sum(qty), sum(quote_qty), sum(epoch_us(time)),
            count_if(is_buyer_maker), count_if(is_best_match)""",
    duckdb_query="""
        SELECT id, price, qty, quoteQty AS quote_qty, epoch_ms(time) AS time,
               isBuyerMaker AS is_buyer_maker, isBestMatch AS is_best_match
        FROM read_json(FILES, format = 'array', columns = {
            id: 'BIGINT', price: 'DECIMAL(18,8)', qty: 'DECIMAL(18,8)', quoteQty: 'DECIMAL(18,8)',
            time: 'BIGINT', isBuyerMaker: 'BOOLEAN', isBestMatch: 'BOOLEAN'})""",
    arrow_records=pa.schema(
        {"id": pa.int64(), "time": pa.int64(), "isBuyerMaker": pa.bool_(), "isBestMatch": pa.bool_()}
        | dict.fromkeys(("price", "qty", "quoteQty"), pa.decimal128(18, 8))
    ),
    spark_records="""id BIGINT, price DECIMAL(18,8), qty DECIMAL(18,8), quoteQty DECIMAL(18,8), time BIGINT,
                     isBuyerMaker BOOLEAN, isBestMatch BOOLEAN""",
    arrow_columns=_trade_columns,
    spark_columns="""SELECT id, price, qty, quoteQty AS quote_qty, timestamp_millis(time) AS time,
                            isBuyerMaker AS is_buyer_maker, isBestMatch AS is_best_match FROM records""",
    inferred_columns="""* REPLACE (price::DECIMAL(18,8) AS price, qty::DECIMAL(18,8) AS qty,
                                   quote_qty::DECIMAL(18,8) AS quote_qty, epoch_ms(time) AS time)""",
)

EVENTS = Workload(
    name="events",
    rows=1_500_000,
    columns={
        "id": "long",
        "type": "string",
        "actor": "struct<id: long, login: string, url: string>",
        "repo": "struct<id: long, name: string>",
        "public": "boolean",
        "created_at": "timestamptz",
        "commits": "list<struct<sha: string, message: string>>",
        "score": "double",
    },
    sums="""count(*), sum(id), sum(hash(type, actor, repo, commits, score)), count_if(public),
            sum(epoch_us(created_at))""",
    duckdb_query="""
        FROM read_json(FILES, format = 'newline_delimited', columns = {
            id: 'BIGINT', type: 'VARCHAR', actor: 'STRUCT(id BIGINT, login VARCHAR, url VARCHAR)',
            repo: 'STRUCT(id BIGINT, name VARCHAR)', public: 'BOOLEAN', created_at: 'TIMESTAMPTZ',
            commits: 'STRUCT(sha VARCHAR, message VARCHAR)[]', score: 'DOUBLE'})""",
    arrow_records=pa.schema(
        {
            "id": pa.int64(),
            "type": pa.string(),
            "actor": pa.struct({"id": pa.int64(), "login": pa.string(), "url": pa.string()}),
            "repo": pa.struct({"id": pa.int64(), "name": pa.string()}),
            "public": pa.bool_(),
            "created_at": pa.timestamp("us", "UTC"),
            "commits": pa.list_(pa.struct({"sha": pa.string(), "message": pa.string()})),
            "score": pa.float64(),
        }
    ),
    spark_records="""id BIGINT, type STRING, actor STRUCT<id: BIGINT, login: STRING, url: STRING>,
                     repo STRUCT<id: BIGINT, name: STRING>, public BOOLEAN, created_at TIMESTAMP,
                     commits ARRAY<STRUCT<sha: STRING, message: STRING>>, score DOUBLE""",
)
