"""`changes: true` under DDL, of which the log says nothing: columns, tables, partitions and publications."""

import pytest

ITEMS = """
    CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE TABLE items (id int PRIMARY KEY, n int, m mood);
    INSERT INTO items VALUES (1, 1, 'sad'), (2, 2, 'glad'), (3, 3, NULL);
"""
PARTS = """
    CREATE TABLE parts (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
    CREATE TABLE p0 PARTITION OF parts FOR VALUES FROM (0) TO (10);
    CREATE TABLE p1 (n int, id int NOT NULL);
    ALTER TABLE parts ATTACH PARTITION p1 FOR VALUES FROM (10) TO (20);
    INSERT INTO parts VALUES (1, 1), (2, 2), (11, 11), (12, 12);
"""
NEW_PART = "CREATE TABLE p2 PARTITION OF parts FOR VALUES FROM (20) TO (30)"
ATTACH = "ALTER TABLE parts ATTACH PARTITION p2 FOR VALUES FROM (20) TO (30)"
FILLED = "CREATE TABLE p2 (LIKE parts); INSERT INTO p2 VALUES (21, 21)"


def test_what_needs_no_new_copy(live):
    live.run(ITEMS)
    live.follow(
        "UPDATE items SET n = 0 WHERE id = 1",
        "ALTER TABLE items ADD c text; ALTER TABLE items ALTER c SET DEFAULT 'new'; "
        "ALTER TYPE mood ADD VALUE 'odd'",
        "INSERT INTO items VALUES (4, 4, 'odd'); UPDATE items SET c = 'set' WHERE id = 2; "
        "CREATE INDEX ON items (n)",
    )
    live.check("items")


CHANGES = {
    "default": ["ALTER TABLE items ADD c int DEFAULT 7"],
    "volatile default": ["ALTER TABLE items ADD c serial"],
    "default, rewritten": ["ALTER TABLE items ADD c int DEFAULT 7", "VACUUM FULL items"],
    "dropped": ["ALTER TABLE items DROP n"],
    "renamed": ["ALTER TABLE items RENAME n TO k"],
    "dropped and added": ["ALTER TABLE items DROP n, ADD n int"],
    "widened": ["ALTER TABLE items ALTER n TYPE bigint", "UPDATE items SET n = 1e12 WHERE id = 1"],
    "retyped": ["ALTER TABLE items ALTER n TYPE text USING 'n' || n"],
    "using": ["ALTER TABLE items ALTER n TYPE int USING n * 2"],
    "label": ["ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'"],
    "new label, renamed": [
        "ALTER TYPE mood ADD VALUE 'od'",
        "UPDATE items SET m = 'od'",
        "ALTER TYPE mood RENAME VALUE 'od' TO 'odd'",
    ],
    "new, filled and renamed": [
        "ALTER TABLE items ADD c int; UPDATE items SET c = 5; ALTER TABLE items RENAME c TO d"
    ],
    "new, filled and made anew": [
        "ALTER TABLE items ADD c int; UPDATE items SET c = 5; ALTER TABLE items DROP c, ADD c int"
    ],
    "renamed and back": [
        "ALTER TABLE items RENAME n TO k; UPDATE items SET k = 9; ALTER TABLE items RENAME k TO n"
    ],
    "recreated": [
        "DROP TABLE items; CREATE TABLE items (id int PRIMARY KEY, n int); INSERT INTO items VALUES (8, 8)"
    ],
    "unpublished a while": [
        "ALTER PUBLICATION tarn_live DROP TABLE items",
        "DELETE FROM items WHERE id = 1",
        "ALTER PUBLICATION tarn_live ADD TABLE items",
    ],
    "publication dropped": ["DROP PUBLICATION tarn_live", "DELETE FROM items WHERE id = 1"],
}


@pytest.mark.parametrize("change", CHANGES)
def test_what_the_log_cannot_tell_makes_a_new_copy(live, change):
    live.run(ITEMS)
    assert "copying live.items again" in live.run("UPDATE items SET n = 20 WHERE id = 2", *CHANGES[change])
    live.check("items")
    live.follow("UPDATE items SET id = id + 100 WHERE id <> 3")
    live.check("items")


def test_generated_columns_are_right_or_left_out(live):
    log = live.run(
        "CREATE TABLE t (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED)",
        "INSERT INTO t VALUES (1, 1), (2, 2)",
    )
    live.follow("UPDATE t SET n = 5 WHERE id = 1; INSERT INTO t VALUES (3, 3)")
    is_sent = int(live.sql("SHOW server_version_num")) >= 180000
    assert ("lacks twice" in log) != is_sent
    live.check("t", "TABLE t" if is_sent else "SELECT id, n FROM t")
    if is_sent:
        assert "lacks virtual" in live.run(
            "ALTER TABLE t ADD virtual int GENERATED ALWAYS AS (n) VIRTUAL, DROP twice"
        )
        live.follow("UPDATE t SET n = 6")
        live.check("t", "SELECT id, n FROM t")


def test_tables_come_and_go(live):
    live.run(ITEMS)
    live.run(
        "UPDATE items SET n = 5",
        'CREATE TABLE "La""ter" (id int PRIMARY KEY); INSERT INTO "La""ter" VALUES (1)',
    )
    live.follow('INSERT INTO "La""ter" VALUES (2)')
    live.check("la_ter", 'TABLE "La""ter"')
    live.sql('DROP TABLE "La""ter"; UPDATE items SET n = 6')
    assert "no longer has the stream la_ter" in live.error()
    live.check("items")
    live.run('CREATE TABLE "La""ter" (id int PRIMARY KEY); INSERT INTO "La""ter" VALUES (3)')
    live.check("la_ter", 'TABLE "La""ter"')


def test_a_table_that_was_left_out_for_a_while_is_copied_again(live):
    live.define(publication="mine")
    live.run(ITEMS, PARTS, "CREATE PUBLICATION mine FOR ALL TABLES")
    live.define({"items": False}, publication="mine")
    live.follow("DELETE FROM items WHERE id = 1")
    live.define(publication="mine")
    live.run()
    live.check("items")


def test_a_table_that_was_unlogged_for_a_while_is_copied_again(live):
    live.define(publication="mine")
    live.run(ITEMS, "CREATE PUBLICATION mine FOR ALL TABLES")
    live.run(
        "ALTER TABLE items SET UNLOGGED", "DELETE FROM items WHERE id = 1", "ALTER TABLE items SET LOGGED"
    )
    live.check("items")


def test_a_new_label_that_is_renamed_inside_an_array(live):
    live.run(ITEMS, "ALTER TABLE items ADD all_moods mood[]")
    live.run(
        "ALTER TYPE mood ADD VALUE 'od'",
        "UPDATE items SET all_moods = '{od}'",
        "ALTER TYPE mood RENAME VALUE 'od' TO 'odd'",
    )
    live.check("items")


def test_a_table_that_loses_its_key_is_unpublished(live):
    live.run(ITEMS, PARTS)
    live.run("ALTER TABLE items REPLICA IDENTITY NOTHING")
    live.run("UPDATE items SET n = 0")
    live.check("items")


PUBLICATIONS = {
    "own": None,
    "all": "FOR ALL TABLES",
    "via root": "FOR ALL TABLES WITH (publish_via_partition_root)",
}


def start_parts(live, publication, *more):
    if PUBLICATIONS[publication]:
        live.define(tables=["parts"], publication="mine")
        live.sql(f"CREATE PUBLICATION mine {PUBLICATIONS[publication]}")
    else:
        live.define(tables=["parts"])
    live.run(PARTS, *more)


@pytest.mark.parametrize("publication", PUBLICATIONS)
def test_partitions(live, publication):
    start_parts(live, publication)
    live.follow(
        "UPDATE parts SET id = 13 WHERE id = 1; UPDATE parts SET n = 0 WHERE id = 11; "
        "DELETE FROM parts WHERE id = 2",
        NEW_PART,
        "INSERT INTO parts VALUES (21, 21), (3, 3)",
    )
    live.check("parts")
    for transactions in (
        ["TRUNCATE p0"],
        ["ALTER TABLE parts DETACH PARTITION p2"],
        ["INSERT INTO p2 VALUES (22, 22)", ATTACH],
        ["DROP TABLE p2"],
        [f"{FILLED}; {ATTACH}"],
    ):
        assert "copying" in live.run(*transactions)
        live.check("parts")


@pytest.mark.parametrize(
    "transactions",
    [
        [NEW_PART, "INSERT INTO parts VALUES (21, 21)", "TRUNCATE p2"],
        [NEW_PART, "INSERT INTO parts VALUES (21, 21)", "DROP TABLE p2"],
        [
            f"""BEGIN; CREATE TABLE p2 (LIKE parts); SAVEPOINT s; INSERT INTO p2 VALUES (21, 21); RELEASE s;
                {ATTACH}; COMMIT"""
        ],
        [
            "CREATE TABLE p2 (LIKE parts) PARTITION BY RANGE (id); CREATE TABLE leaf PARTITION OF p2 DEFAULT",
            "INSERT INTO p2 VALUES (21, 21)",
            ATTACH,
        ],
    ],
    ids=["truncated", "dropped", "filled under a savepoint", "with partitions of its own"],
)
def test_a_new_partition_whose_rows_are_not_those_of_the_log(live, transactions):
    start_parts(live, "via root")
    live.run(*transactions)
    live.check("parts")


def test_whole_old_rows_asked_of_the_root_alone(live):
    start_parts(live, "via root", "ALTER TABLE parts REPLICA IDENTITY FULL")
    live.follow("UPDATE parts SET n = 0 WHERE id = 1; UPDATE parts SET id = 3 WHERE id = 2; DELETE FROM p1")
    live.check("parts")


def test_a_partition_that_is_published_late(live):
    live.define(publication="mine")
    live.run(PARTS, "CREATE PUBLICATION mine FOR TABLE p0, p1")
    live.run(NEW_PART, "INSERT INTO parts VALUES (21, 21)", "ALTER PUBLICATION mine ADD TABLE p2")
    live.check("parts")


def test_a_partition_whose_changes_bear_the_name_of_its_root(live):
    live.define(tables=["p0"], publication="mine")
    live.run(PARTS, "CREATE PUBLICATION mine FOR TABLE parts, p0 WITH (publish_via_partition_root)")
    live.run("UPDATE parts SET n = 0")
    live.check("p0")


def test_a_schema_that_was_unpublished_for_a_while(live):
    live.define(publication="mine")
    live.run(ITEMS, "CREATE PUBLICATION mine FOR TABLES IN SCHEMA public")
    alter = "ALTER PUBLICATION mine {} TABLES IN SCHEMA public".format
    live.run(alter("DROP"), "DELETE FROM items WHERE id = 1", alter("ADD"))
    live.check("items")


def test_a_publication_that_leaves_things_out(live):
    live.define(publication="mine")
    live.sql(ITEMS, "CREATE PUBLICATION mine WITH (publish = 'insert')")
    assert "SET (publish = 'insert, update, delete, truncate')" in live.error()
    live.sql("ALTER PUBLICATION mine SET (publish = 'insert, update, delete, truncate')")
    assert 'ADD TABLE ONLY "public"."items"' in live.error()
    live.run("ALTER PUBLICATION mine ADD TABLE items WHERE (id > 1)")
    assert "filters its rows" in live.run("UPDATE items SET n = 7")
    live.check("items")
    live.run("ALTER PUBLICATION mine SET TABLE items")
    live.sql("ALTER PUBLICATION mine SET (publish = 'insert')", "DELETE FROM items WHERE id = 1")
    assert "leaves some kinds of change out" in live.error()
    live.run("ALTER PUBLICATION mine SET (publish = 'insert, update, delete, truncate')")
    live.check("items")


def test_a_publication_of_the_slots_name_is_not_taken_over(live):
    live.define(replication_slot="theirs", tables=["items"])
    live.sql(ITEMS, PARTS, "CREATE PUBLICATION theirs FOR TABLE parts")
    assert "Tarn has not made it" in live.error()
    assert live.select("SELECT prrelid::regclass AS name FROM pg_publication_rel") == [{"name": "parts"}]


def test_a_table_that_loses_its_key_is_unpublished_though_the_slot_is_lost(live):
    live.run(ITEMS)
    live.sql("SELECT pg_drop_replication_slot('tarn_live')", "ALTER TABLE items DROP CONSTRAINT items_pkey")
    assert "tarn reset live" in live.error()
    assert live.sql("WITH u AS (UPDATE items SET n = 0 RETURNING 1) SELECT count(*) FROM u") == "3"


def test_a_first_copy_that_failed_leaves_no_slot_once_the_log_is_not_wanted(live):
    live.sql(ITEMS, "CREATE VIEW bad AS SELECT 1 / (n - 1) AS n FROM items")
    live.define(tables=["items", "bad"])
    assert "division by zero" in live.error()
    kept = "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"
    assert live.sql(kept) == "tarn_live"
    live.define(tables=["items"], changes=False)
    live.run()
    assert live.sql(f"{kept} UNION SELECT pubname FROM pg_publication") == ""


def test_another_key_makes_a_new_copy(live):
    live.run(ITEMS, "ALTER TABLE items REPLICA IDENTITY FULL")
    live.follow("UPDATE items SET n = 7 WHERE id = 1")
    live.define(table={"key": ["n"]})
    assert "tarn replay" in live.error()
    live.lake.tarn("replay", "live.items")
    live.run()
    live.check("items")
