"""Every type of PostgreSQL's has the same exact value by copy and by log, whatever the server's defaults."""

from decimal import Decimal

import pytest
from copying import Shop
from postgres_types import COLUMNS, CREATE, INSERT, LONG_FRACTION, NAMES, assert_every_value

ODD_DEFAULTS = {
    "DateStyle": "German, DMY",
    "IntervalStyle": "sql_standard",
    "TimeZone": "Asia/Kathmandu",
    "bytea_output": "escape",
    "extra_float_digits": "-15",
    "client_encoding": "SJIS",
    "standard_conforming_strings": "off",
    "default_transaction_isolation": "serializable",
}


def by_copy_and_log(shop, insert, **table):
    """Fills the namespace `copied` from a snapshot, and `logged` from the log. Returns what was logged."""
    shop.define("logged", table, changes=True).run("logged")
    shop.sql(insert)
    return shop.define("copied", table).run("copied").stderr, shop.run("logged").stderr


@pytest.mark.parametrize("defaults", [{}, ODD_DEFAULTS], ids=["usual", "odd"])
def test_every_type_is_exact_by_copy_and_by_log(lake, source_postgres, defaults):
    shop = Shop(lake, source_postgres, CREATE)
    for name, value in defaults.items():
        shop.sql(f"ALTER DATABASE {shop.name} SET {name} = '{value}'")
    for log in by_copy_and_log(shop, f"SET standard_conforming_strings = on;\n{INSERT}"):
        assert "_unfit has the value" in log

    for table in "copied.every", "logged.every":
        schema = lake.iceberg(table).schema()
        types = {kind: str(schema.find_type(name)) for kind, name in NAMES.items()}
        assert types == {kind: theirs for kind, (theirs, _) in COLUMNS.items()}
        assert_every_value(shop.rows(table))


def test_query_has_the_types_of_a_table(lake, source_postgres):
    shop = Shop(lake, source_postgres, CREATE + INSERT)
    # A result does not say how many dimensions an array was declared with.
    grid = NAMES["int[][]"]
    others = ", ".join(name for name in NAMES.values() if name != grid)
    shop.define(query=f"SELECT id, {others}, {grid}::text FROM every").run()
    assert_every_value(shop.rows("result"))


def test_latin1_database_arrives_as_utf8(lake, source_postgres):
    table = 'CREATE TABLE t (id int PRIMARY KEY, "größe" text, tags text[], doc jsonb)'
    shop = Shop(lake, source_postgres, table, "TEMPLATE template0 ENCODING LATIN1")
    by_copy_and_log(shop, """INSERT INTO t VALUES (1, 'café ÿ', '{Ä}', '"ß"')""")
    for name in "copied.t", "logged.t":
        assert list(shop.rows(name)[0].values())[:4] == [1, "café ÿ", ["Ä"], '"ß"']


def test_bytes_that_are_no_text_fail_the_copy(lake, source_postgres):
    table = r"CREATE TABLE t AS SELECT 1 id, convert_from('\xff', 'SQL_ASCII') s"
    Shop(lake, source_postgres, table, "TEMPLATE template0 ENCODING SQL_ASCII").define()
    assert "invalid byte sequence" in lake.error("run", "shop")


def test_comments_and_not_null_carry_over(lake, source_postgres):
    shop = Shop(
        lake,
        source_postgres,
        """CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL, note text, until date NOT NULL);
        COMMENT ON TABLE t IS 'What''s sold'; COMMENT ON COLUMN t.name IS 'In full'""",
    )
    by_copy_and_log(shop, "INSERT INTO t VALUES (1, 'a', NULL, '2026-01-01')")

    def required(name):
        return [field.name for field in lake.iceberg(name).schema().fields[:4] if field.required]

    for name in "copied.t", "logged.t":
        table = lake.iceberg(name)
        assert (table.properties["comment"], table.schema().find_field("name").doc) == (
            "What's sold",
            "In full",
        )
    # A delete from the log has only its key.
    assert (required("copied.t"), required("logged.t")) == (["id", "name", "until"], ["id"])

    shop.sql("INSERT INTO t VALUES (2, 'b', NULL, 'infinity')")
    shop.run("copied", "logged")
    assert required("copied.t") == ["id", "name"]
    for name in "copied.t", "logged.t":
        assert [row["_unfit"] for row in shop.rows(name)] == [None, '{"until":"infinity"}']


def test_column_declared_as_string_has_the_databases_own_text(lake, source_postgres):
    table = (
        "CREATE TABLE t (id int PRIMARY KEY, at timestamptz, n numeric(4, 2), grid int[], b bytea, m money)"
    )
    shop = Shop(lake, source_postgres, table)
    values = {"at": "-infinity", "n": "NaN", "grid": "{{1},{2}}", "b": "\\x00ff", "m": "-$1,000.50"}
    insert = f"INSERT INTO t VALUES (1, {', '.join(f"'{value}'" for value in values.values())})"
    by_copy_and_log(shop, insert, columns={"id": "int"} | dict.fromkeys(values, "string"))
    for name in "copied.t", "logged.t":
        assert {key: shop.rows(name)[0][key] for key in values} == values


def test_bare_numeric_declared_as_decimal_is_exact_or_fails(lake, source_postgres):
    shop = Shop(lake, source_postgres, "CREATE TABLE t (id int PRIMARY KEY, n numeric)")
    insert = "INSERT INTO t VALUES (1, 12345678901234567890.12345), (2, 1.5000000000000000)"
    by_copy_and_log(shop, insert, columns={"id": "int", "n": "decimal(30, 5)"})
    shop.sql(f"INSERT INTO t VALUES (3, {LONG_FRACTION})")
    for name in "copied", "logged":
        assert "decimal(30" in lake.error("run", name)
        assert [row["n"] for row in shop.rows(f"{name}.t")] == [
            Decimal("12345678901234567890.12345"),
            Decimal("1.5"),
        ]
