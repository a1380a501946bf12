"""`changes: true`: whatever is done to a table's rows, the lake has the same ones."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest
from following import DOCS, ITEMS, LARGE


def test_inserts_updates_deletes_and_key_changes(live):
    live.run(ITEMS)
    live.check("items")
    live.follow(
        "UPDATE items SET id = 10 WHERE id = 1; DELETE FROM items WHERE id = 2; "
        "INSERT INTO items VALUES (5, 5)",
        "UPDATE items SET id = 1, n = NULL WHERE id = 3; INSERT INTO items VALUES (2, 2), (6, 6)",
        "BEGIN; DELETE FROM items WHERE id = 6; SAVEPOINT s; DELETE FROM items; ROLLBACK TO s; COMMIT",
        "BEGIN; DELETE FROM items; ROLLBACK",
    )
    live.check("items")


def test_rows_that_share_a_place_in_the_log_arrive_once(live):
    live.run("CREATE TABLE events (n int); ALTER TABLE events REPLICA IDENTITY FULL")
    live.follow("COPY events FROM PROGRAM 'seq 3'")
    live.follow("COPY events FROM PROGRAM 'seq 3'")
    live.follow()
    assert sorted(row["n"] for row in live.lake.rows("db.events")) == [1, 1, 2, 2, 3, 3]


def test_a_transaction_arrives_when_it_commits(live):
    live.run(ITEMS)
    with live.open_transaction("INSERT INTO items SELECT i, 1 FROM generate_series(100, 400) i"):
        live.follow()  # while the flushed log ends within one of its records
        live.follow("INSERT INTO items VALUES (9, 9)")
        live.check("items")
    live.follow()
    live.check("items")


def test_values_read_alike_whatever_the_database_is_set_to(live):
    name = live.url.rpartition("/")[2]
    settings = ["DateStyle = 'German'", "TimeZone = 'Asia/Kolkata'", "IntervalStyle = 'sql_standard'"]
    settings += ["bytea_output = 'escape'", "extra_float_digits = -5"]
    values = r"'2026-03-04', '2026-03-04 05:06Z', '1 mon 2 sec', '\x00ff', 0.1234567890123456, '-infinity'"
    live.run(
        ";".join(f"ALTER DATABASE {name} SET {setting}" for setting in settings),
        "CREATE TABLE t (id int PRIMARY KEY, d date, z timestamptz, i interval, b bytea, "
        "f float8, e timestamp)",
        f"INSERT INTO t VALUES (1, {values})",
    )
    live.follow(f"INSERT INTO t VALUES (2, {values})")
    copied, logged = (row | {"id": 0} for row in live.lake.rows("db.t"))
    assert copied == logged
    assert (logged["f"], logged["e"], json.loads(logged["_unfit"])) == (
        0.1234567890123456,
        None,
        {"e": "-infinity"},
    )


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
@pytest.mark.parametrize("table", ["plain", "filtered", "computed"])
def test_large_values_that_an_update_leaves_alone_stay(live, identity, table):
    settings, query = {
        "plain": ({}, "TABLE docs"),
        "filtered": (
            {"where": "n <> 1 AND length(body) > 9"},
            "TABLE docs EXCEPT SELECT * FROM docs WHERE n = 1",
        ),
        "computed": (
            {"columns": {"size": {"sql": "length(body)"}}},
            "SELECT *, length(body) AS size FROM docs",
        ),
    }[table]
    live.define(table=settings)
    live.run(DOCS, f"ALTER TABLE docs REPLICA IDENTITY {identity}")
    live.follow(
        "UPDATE docs SET n = 1 WHERE id = 1",
        "UPDATE docs SET id = 20 WHERE id = 2; UPDATE docs SET n = 2 WHERE id = 20",
        "UPDATE docs SET id = 30 WHERE id = 3",
        f"UPDATE docs SET id = 31 WHERE id = 30; INSERT INTO docs VALUES (30, 0, {LARGE})",
        f"UPDATE docs SET body = {LARGE} WHERE id = 4; UPDATE docs SET n = 4 WHERE id = 4",
        "UPDATE docs SET id = 50 WHERE id = 5",
        "DELETE FROM docs WHERE id = 50",
    )
    live.check("docs", query)
    live.follow("UPDATE docs SET n = n + 2")
    live.check("docs", query)


def test_large_values_of_rows_that_keep_changing(live):
    live.define(table={"where": "n >= 0"})
    live.run(DOCS, "CREATE TABLE moves (n int)")
    stop = threading.Event()

    def write():
        with live.connection() as ask:
            while not stop.wait(0.005):
                assert ask(
                    "BEGIN; UPDATE docs SET id = id + 9; INSERT INTO moves VALUES (9); COMMIT; SELECT 1"
                )

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            for _ in range(2):
                live.run()
                moved = sum(row["n"] for row in live.lake.rows("db.moves"))
                assert sorted(row["id"] - moved for row in live.lake.rows("db.docs")) == [1, 2, 3, 4, 5, 6]
        finally:
            stop.set()
        writing.result()
    live.run()
    live.check("docs")


def test_a_large_key(live):
    live.run(
        "CREATE TABLE t (id text PRIMARY KEY, n int, body text)",
        f"INSERT INTO t SELECT i || left({LARGE}, 2500), i, {LARGE} FROM generate_series(1, 3) i",
    )
    live.follow("UPDATE t SET n = -n", "UPDATE t SET id = 'x' || id WHERE n = -2; DELETE FROM t WHERE n = -3")
    live.check("t")


def test_large_values_next_to_unfit_ones(live):
    live.run(DOCS, "ALTER TABLE docs ADD day date, ADD days date[]")
    many = "(SELECT array_agg('2000-01-01'::date + (random() * 1e6)::int) FROM generate_series(1, 3000))"
    live.follow("UPDATE docs SET day = 'infinity' WHERE id = 1", "UPDATE docs SET n = 1 WHERE id < 3")
    live.follow(f"UPDATE docs SET days = 'infinity'::date || {many} WHERE id = 2")
    live.follow("UPDATE docs SET n = 2, day = NULL")
    rows = {row["id"]: row for row in live.lake.rows("db.docs")}
    assert {id: row["body"] for id, row in rows.items()} == {
        r["id"]: r["body"] for r in live.select("TABLE docs")
    }
    assert rows[1]["_unfit"] is None
    assert json.loads(rows[2]["_unfit"]) == {"days": live.sql("SELECT days FROM docs WHERE id = 2")}


def test_truncation_takes_effect_at_its_place(live):
    live.run(ITEMS, DOCS, "CREATE TABLE bag AS SELECT 1 AS n; ALTER TABLE bag REPLICA IDENTITY FULL")
    live.follow(
        """INSERT INTO items VALUES (7, 7); INSERT INTO bag VALUES (2); DELETE FROM bag WHERE n = 1;
           TRUNCATE items, docs, bag; INSERT INTO items VALUES (1, 8); INSERT INTO bag VALUES (1), (2)"""
    )
    for table in "items", "docs", "bag":
        live.check(table)
    live.follow("INSERT INTO items VALUES (2, 2); TRUNCATE items", "VACUUM FULL bag")
    live.check("items")


def test_equal_rows_without_a_key_go_one_at_a_time(live):
    live.run(
        "CREATE TABLE bag (n int, f float8, tags text[], body text, day date); "
        "ALTER TABLE bag REPLICA IDENTITY FULL",
        f"INSERT INTO bag SELECT 1, 0.5, '{{a,NULL}}', {LARGE} FROM generate_series(1, 3)",
        "INSERT INTO bag (n) VALUES (NULL), (NULL), (2)",
    )
    one = "ctid = (SELECT min(ctid) FROM bag WHERE {})".format
    live.follow(
        f"DELETE FROM bag WHERE {one('n = 1')}; UPDATE bag SET n = 3 WHERE {one('n = 1')}",
        f"DELETE FROM bag WHERE {one('n IS NULL')}; UPDATE bag SET n = n",
        f"INSERT INTO bag (n) VALUES (4), (4); DELETE FROM bag WHERE {one('n = 4')}",
    )
    live.check("bag")
    live.follow("TRUNCATE bag; INSERT INTO bag (day) VALUES (NULL), ('infinity'), ('-infinity')")
    live.follow("DELETE FROM bag WHERE day = '-infinity'")
    assert {row["_unfit"] for row in live.lake.rows("db.bag")} == {None, '{"day":"infinity"}'}


def test_filtered_and_computed_rows_without_a_key(live):
    columns = {"n": {"sql": "n * 2"}, "luck": {"sql": "random()"}}
    bag = {"table": {"where": "kept", "columns": columns}}
    live.define({"bag": bag, "prices": {"table": {"columns": {"n": columns["n"]}}}})
    live.run(
        "CREATE TABLE bag (id int, n int, kept bool); ALTER TABLE bag REPLICA IDENTITY FULL",
        "INSERT INTO bag VALUES (1, 1, true), (1, 1, false), (2, 2, true), (3, 3, false)",
        "CREATE TABLE prices AS SELECT generate_series(1, 4) AS n; ALTER TABLE prices REPLICA IDENTITY FULL",
    )
    live.follow(
        "DELETE FROM bag WHERE n = 1 AND NOT kept; UPDATE bag SET kept = NOT kept WHERE n > 1",
        "DELETE FROM prices WHERE n = 3",
    )
    assert sorted((row["id"], row["n"]) for row in live.lake.rows("db.bag")) == [(1, 2), (3, 6)]
    live.check("prices", "SELECT n * 2 AS n FROM prices")


@pytest.mark.parametrize("deletes", ["hard", "soft"])
def test_a_delete_is_not_filtered_by_the_values_that_it_lacks(live, deletes):
    live.define(table={"where": "n IS NOT NULL", "deletes": deletes})
    live.run(ITEMS)
    live.follow("DELETE FROM items WHERE id = 1; UPDATE items SET n = NULL WHERE id = 2")
    live.follow("DELETE FROM items WHERE id = 2")
    found = {row["id"]: (row["n"], bool(row.get("_deleted_at"))) for row in live.lake.rows("db.items")}
    assert found == {3: (0, False), 4: (0, False)} | ({1: (0, True)} if deletes == "soft" else {})


@pytest.mark.parametrize(
    ("columns", "more"),
    [
        ("id int, n int", ""),
        ("id int PRIMARY KEY DEFERRABLE, n int", ""),
        ("id int PRIMARY KEY, n int", "ALTER TABLE t REPLICA IDENTITY NOTHING"),
        ("id int PRIMARY KEY, n int", "ALTER TABLE t SET UNLOGGED"),
    ],
)
def test_a_table_whose_rows_the_log_cannot_name_is_copied_and_stays_writable(live, columns, more):
    assert "copied whole" in live.run(
        f"CREATE TABLE t ({columns}); INSERT INTO t VALUES (1, 1), (2, 2); {more}"
    )
    assert "copied whole" in live.run("UPDATE t SET n = 5 WHERE id = 1; DELETE FROM t WHERE id = 2")
    live.check("t")
    before = live.commits()
    live.follow()
    assert live.commits() == before


def test_a_view_is_copied(live):
    live.define(tables=["items", "total", "kept"])
    live.run(
        ITEMS, "CREATE VIEW total AS SELECT sum(n) FROM items; CREATE MATERIALIZED VIEW kept AS TABLE items"
    )
    live.run("UPDATE items SET n = 2; REFRESH MATERIALIZED VIEW kept")
    for table in "items", "total", "kept":
        live.check(table)


def test_a_key_that_can_be_deferred_is_not_merged_by(live):
    live.run(
        "CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, n int); ALTER TABLE t REPLICA IDENTITY FULL",
        "INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)",
    )
    live.follow("UPDATE t SET id = id + 1")
    live.check("t")
    live.define(table={"key": ["id"]})
    assert "can be deferred" in live.error()


def test_an_index_as_the_identity(live):
    live.run(
        ITEMS,
        "UPDATE items SET n = id; ALTER TABLE items ALTER n SET NOT NULL; CREATE UNIQUE INDEX u ON items (n)",
        "ALTER TABLE items REPLICA IDENTITY USING INDEX u",
    )
    live.follow(
        "UPDATE items SET id = 9 WHERE n = 1; UPDATE items SET n = 9 WHERE n = 2; "
        "DELETE FROM items WHERE n = 3"
    )
    live.check("items")


def test_excluded_columns_never_land(live):
    live.define(exclude_columns=["card"])
    live.run(ITEMS, "ALTER TABLE items ADD card text DEFAULT 'secret-1', REPLICA IDENTITY FULL")
    live.follow("UPDATE items SET card = 'secret-2', n = 1; DELETE FROM items WHERE id = 1")
    live.check("items", "SELECT id, n FROM items")
    pages = live.lake.raw("**/*.parquet")
    assert len(pages) == 2
    assert "secret" not in str([pq.ParquetFile(page).read().to_pylist() for page in pages])


def test_a_transaction_that_the_server_spills_to_disk(live):
    live.run(ITEMS, f"ALTER DATABASE {live.url.rpartition('/')[2]} SET logical_decoding_work_mem = '64kB'")
    live.follow(
        """INSERT INTO items SELECT i, i FROM generate_series(5, 40000) i;
           UPDATE items SET n = -n WHERE id % 3 = 0; DELETE FROM items WHERE id % 7 = 0"""
    )
    live.check("items")
    assert (
        live.sql("SELECT spill_txns > 0 FROM pg_stat_replication_slots WHERE slot_name = 'tarn_live'") == "t"
    )
