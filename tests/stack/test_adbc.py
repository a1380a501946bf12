"""The `database` source through real ADBC drivers: DuckDB's, and the one for PostgreSQL."""

import math
from datetime import UTC, date, datetime, time
from decimal import Decimal
from urllib.parse import urlsplit
from uuid import UUID

import duckdb
import pytest
from copied_tables import Unfit, assert_columns, assert_nowhere, define, ids, rows_by_id

from tools.stack.process import installed

NO_DOWNLOADS = {"autoinstall_known_extensions": "false"}
DUCKDB = {
    "driver": "libduckdb.so",
    "options": {"entrypoint": "duckdb_adbc_init", "access_mode": "read_only", **NO_DOWNLOADS},
}


def duck(lake, sql, **more):
    path = lake.folder / "shop.duckdb"
    with duckdb.connect(path, config=NO_DOWNLOADS) as connection:
        connection.execute(sql)
    return DUCKDB | {"options": DUCKDB["options"] | {"path": str(path)}} | more


def bounds(declared, kind, *values):
    return declared, [f"'{value}'" for value in values], kind, list(values)


# Declared type, two literals, type in the lake, and the values there.
TYPES = [
    bounds("BOOLEAN", "boolean", False, True),
    bounds("TINYINT", "int", -128, 127),
    bounds("SMALLINT", "int", -32768, 32767),
    bounds("UINTEGER", "long", 0, 2**32 - 1),
    bounds("BIGINT", "long", -(2**63), 2**63 - 1),
    bounds("UBIGINT", "decimal(20, 0)", 0, 2**64 - 1),
    ("HUGEINT", ["-1", str(2**127 - 1)], "decimal(38, 0)", [-1, Unfit(str(2**127 - 1))]),
    bounds("DECIMAL(4, 3)", "decimal(4, 3)", Decimal("-9.999"), Decimal("0.001")),
    bounds("FLOAT", "float", 16777215.0, -math.inf),
    bounds("DOUBLE", "double", 5e-324, 0.1 + 0.2),
    bounds("VARCHAR", "string", "", 'é"😀'),
    ("BLOB", ["''", r"'\x00\xFF'"], "binary", [b"", b"\0\xff"]),
    bounds("UUID", "string", str(UUID(int=0)), str(UUID(int=2**128 - 1))),
    bounds("ENUM('a', 'b')", "string", "b", "a"),
    bounds("DATE", "date", date.min, date.max),
    ("DATE", ["'-infinity'", "'10000-01-01'"], "date", [Unfit("-infinity"), Unfit("10000-01-01")]),
    ("TIME", ["'23:59:59.999999'", "'24:00:00'"], "time", [time.max, Unfit("24:00:00")]),
    (
        "TIME_NS",
        ["'01:00:00.000001'", "'01:00:00.000000001'"],
        "time",
        [time(1, 0, 0, 1), Unfit("01:00:00.000000001")],
    ),
    bounds("TIMESTAMP", "timestamp", datetime.min, datetime.max),
    (
        "TIMESTAMP_S",
        ["'1969-12-31 23:59:59'", "'infinity'"],
        "timestamp",
        [datetime(1969, 12, 31, 23, 59, 59), Unfit("infinity")],
    ),
    (
        "TIMESTAMP_NS",
        ["'1969-01-01 00:00:00.000001'", "'2024-01-01 00:00:00.000000001'"],
        "timestamp",
        [datetime(1969, 1, 1, 0, 0, 0, 1), Unfit("2024-01-01T00:00:00.000000001")],
    ),
    (
        "TIMESTAMPTZ",
        ["'2024-01-01 07:00:00-05'", "NULL"],
        "timestamptz",
        [datetime(2024, 1, 1, 12, tzinfo=UTC), None],
    ),
    (
        "INTERVAL",
        ["'14 months -3 days 0.5 seconds'", "'10 seconds'"],
        "string",
        ["P14M-3DT0.5S", "P0M0DT10S"],
    ),
    ("INT[]", ["[]", "[1, NULL]"], "list<int>", [[], [1, None]]),
    ("INT[2][]", ["[[1, 2], NULL]", "[[3, NULL]]"], "list<list<int>>", [[[1, 2], None], [[3, None]]]),
    (
        "DATE[]",
        ["['2024-01-01', 'infinity']", "['2024-01-02']"],
        "list<date>",
        [Unfit('["2024-01-01","infinity"]'), [date(2024, 1, 2)]],
    ),
    (
        "MAP(TEXT, INT)",
        ["MAP {'a': NULL}", "MAP {'b': 1, 'c': 2}"],
        "map<string, int>",
        [[("a", None)], [("b", 1), ("c", 2)]],
    ),
]


def test_every_type_is_exact(lake):
    columns = ", ".join(f"c{i} {declared}" for i, (declared, *_) in enumerate(TYPES))
    sql = f"CREATE TABLE t (id INT, {columns}); INSERT INTO t (id) VALUES (2);"
    for row in range(2):
        sql += f"INSERT INTO t VALUES ({row}, {', '.join(literals[row] for _, literals, *_ in TYPES)});"
    define(lake, duck(lake, sql))
    lake.tarn("run", "shop")
    assert_columns(
        lake, "shop.t", {f"c{i}": (kind, [*values, None]) for i, (*_, kind, values) in enumerate(TYPES)}
    )


def test_struct_is_whole_or_unfit_and_any_column_can_be_text(lake):
    query = """SELECT id, {'n': id, 'day': day} AS pair, day, [id] AS list, 1.50 AS price, NULL AS nothing
               FROM (VALUES (1, DATE 'infinity'), (2, DATE '2024-01-01')) v(id, day)"""
    define(
        lake,
        duck(lake, "SELECT 1", query=query),
        {"columns": dict.fromkeys(["day", "list", "price"], "string")},
    )
    lake.tarn("run", "shop")
    texts = {"day": ["infinity", "2024-01-01"], "list": ["[1]", "[2]"], "price": ["1.50"] * 2}
    assert_columns(lake, "shop.result", {name: ("string", values) for name, values in texts.items()})
    first, second = rows_by_id(lake, "shop.result")
    assert (first["pair"], second["pair"]) == (None, {"n": 2, "day": date(2024, 1, 1)})
    assert "infinity" in first["_unfit"]


def test_odd_names_and_keys_are_found(lake):
    table = '"Odd \'"" name"'
    sql = f"""CREATE TABLE {table} (id INT PRIMARY KEY, "a""b" TEXT NOT NULL, version INT);
              INSERT INTO {table} VALUES (1, 'x', 1); CREATE VIEW seen AS SELECT 1"""
    define(lake, duck(lake, sql), incremental={"field": "version"})
    lake.tarn("run", "shop")
    duck(lake, f"""UPDATE {table} SET "a""b" = 'y', version = 2; INSERT INTO {table} VALUES (2, 'z', NULL)""")
    lake.tarn("run", "shop")
    assert lake.tarn("tables").stdout.count("shop.") == 1
    assert [row["a_b"] for row in rows_by_id(lake, "shop.odd_name")] == ["y", "z"]


def test_driver_that_is_missing_is_named(lake):
    define(lake, {"driver": "drivers/none.so"})
    assert "cannot connect with the driver drivers/none.so" in lake.error("run", "shop")


@pytest.fixture
def driver():
    return str(next(installed("adbc").glob("lib/*/site-packages/*/libadbc_driver_postgresql.so")))


def test_postgres_cursor_in_another_zone_brings_a_late_row(lake, source_postgres, driver):
    url = source_postgres.new_database()
    source_postgres.query(
        url,
        f"""ALTER DATABASE {urlsplit(url).path[1:]} SET timezone = 'America/New_York';
            CREATE TABLE t (id int PRIMARY KEY, at timestamptz, price numeric(5, 2), tags text[]);
            INSERT INTO t VALUES (1, '2024-01-01 12:00Z', 1.5, '{{a}}'), (2, NULL, NULL, NULL)""",
    )
    define(lake, {"driver": driver, "url": url}, incremental={"field": "at"})
    runs = [lake.tarn("run", "shop", "--verbose")]
    source_postgres.query(
        url, "INSERT INTO t VALUES (3, '2024-01-01 11:30Z'); UPDATE t SET price = 2 WHERE id = 1"
    )
    runs.append(lake.tarn("run", "shop", "--verbose"))
    assert ids(lake, "shop.t") == [1, 2, 3]
    assert rows_by_id(lake, "shop.t")[0] == {
        "id": 1,
        "at": datetime(2024, 1, 1, 12, tzinfo=UTC),
        "price": "2.00",
        "tags": ["a"],
    }
    assert_nowhere(lake, urlsplit(url).password, *(run.stdout + run.stderr for run in runs))


def test_postgres_is_only_read_and_one_tables_failure_spares_the_next(lake, source_postgres, driver):
    url = source_postgres.new_database()
    source_postgres.query(
        url,
        """CREATE TABLE t (id int); INSERT INTO t VALUES (1); CREATE SEQUENCE s;
           CREATE VIEW a AS SELECT nextval('s'); CREATE VIEW b AS SELECT nextval('s')""",
    )
    define(lake, {"driver": driver, "url": url, "tables": ["a", "b", "t"]})
    assert "read-only transaction" in lake.error("run", "shop")
    assert ids(lake, "shop.t") == [1]
    assert source_postgres.query(url, "SELECT is_called FROM s") == "f"
