"""Columns that an SQL expression gives."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def define(lake, columns, files="*.jsonl", **table):
    columns = {name: {"sql": one} if isinstance(one, str) else one for name, one in columns.items()}
    lake.pipeline("p", {"source": {"files": files}, "table": {"name": "db.t", "columns": columns, **table}})


def load(lake, *records, status=0):
    number = len(list(lake.folder.glob("*.jsonl")))
    lake.write(f"{number}.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    return lake.tarn("run", "p", status=status).stderr


def types(lake):
    return {field.name: str(field.field_type) for field in lake.iceberg("db.t").schema().fields}


def test_names_are_columns_earlier_ones_or_keys_of_the_record(lake):
    columns = {
        "price": {"sql": "price / 100", "type": "decimal(12,2)"},
        "total": "price * unitCount",
        "city": "upper(address.city)",
        "day": "sold::DATE",
        "parts": "{'all': [unit_count, 2]}",
        "length": "1",
        "code": {"sql": "repeat('0', 31) || unit_count", "type": "uuid"},
        "slot": "{{ slot.start }}::TIMESTAMPTZ",
    }
    define(lake, columns)
    lake.write(
        "a.jsonl",
        '{"price": 1999, "unitCount": 3, "address": {"city": "Oslo"}, "sold": "2024-03-01T23:00:00-05:00"}',
    )
    lake.tarn("run", "p", "--slot", "2024-04-01")
    [row] = lake.rows("db.t")
    assert row.keys() == {"unit_count", "address", "sold", *columns}
    assert (row["price"], row["total"], row["city"]) == (Decimal("19.99"), Decimal("59.97"), "OSLO")
    assert (row["day"], row["slot"]) == (date(2024, 3, 2), datetime(2024, 4, 1, tzinfo=UTC))
    assert row["parts"]["all"] == [3, 2]
    assert row["code"].int == 3
    assert types(lake)["length"] == "long"
    load(lake, {"price": 100, "unitCount": 1})
    assert lake.column("SELECT sum(total) FROM db.t") == [Decimal("60.97")]


def test_many_rows_keep_their_own_values(lake):
    define(lake, {"twice": "n * 2", "label": "CASE WHEN n % 3 > 0 THEN text || n END"}, where="twice % 5 > 0")
    load(lake, *({"n": n, "text": "x" * (n % 150)} for n in range(120_000)))
    rows = lake.rows("db.t")
    assert len(rows) == 96_000
    assert all(row["twice"] == 2 * row["n"] for row in rows)
    assert all(row["label"] == (f"{row['text']}{row['n']}" if row["n"] % 3 else None) for row in rows)


def test_they_serve_as_key_order_partition_and_delete(lake):
    columns = {"id": "shop || '-' || n", "version": "-age", "kind": "shop[1]", "gone": "age < 0"}
    table = {"mode": "merge", "key": "id", "order_by": "version", "delete_when": "gone"}
    define(lake, columns, partition_by="kind", extra="ignore", max_rejects=1, **table)
    load(
        lake, *({"shop": "ab", "n": n, "age": age} for n, age in [(1, 5), (1, 9), (2, 5)]), {"n": 3, "age": 1}
    )
    load(lake, {"shop": "ab", "n": 2, "age": -1})
    assert lake.rows("db.t") == [{"id": "ab-1", "version": -5, "kind": "a", "gone": False}]
    assert "`id` has no value" in lake.rows("db.t_rejects")[0]["reason"]


def test_in_a_child_and_from_a_typed_file(lake):
    lines = [[{"price": Decimal("0.10"), "n": 3}]]
    pq.write_table(
        pa.table({"id": [1], "netAmount": [Decimal("1.000000000000000001")], "lines": lines}),
        lake.folder / "a.parquet",
    )
    children = {"lines": {"columns": {"total": {"sql": "price * n"}}}}
    define(lake, {"gross": "netAmount * 2"}, "*.parquet", key="id", children=children)
    lake.tarn("run", "p")
    assert lake.rows("db.t")[0]["gross"] == Decimal("2.000000000000000002")
    assert lake.rows("db.t_lines")[0]["total"] == Decimal("0.30")


def test_the_type_follows_its_inputs(lake):
    define(lake, {"total": "price * 2", "note": "coalesce(a, b)"})
    load(lake)
    load(lake, {"price": 2, "a": None})
    assert types(lake)["total"] == "long"
    assert "note" not in types(lake)
    load(lake, {"price": 0.25, "a": "late"})
    load(lake, {"price": 3})
    assert sorted((row["total"], row["note"]) for row in lake.rows("db.t")) == [
        (0.5, "late"),
        (4, None),
        (6, None),
    ]


def test_a_type_that_was_guessed_without_its_inputs_rounds_nothing(lake):
    define(lake, {"net": "coalesce(count * 1.25, list) - coalesce(discount, 0)"})
    load(lake, {"list": 10})
    load(lake, {"count": 4})
    assert "replay needed" in load(lake, {"count": 3}, status=1)
    lake.tarn("replay", "p")
    assert lake.column("SELECT net FROM db.t ORDER BY net") == [3.75, 5, 10]


def test_a_key_that_has_no_column_keeps_its_type_from_load_to_load(lake):
    define(lake, {"code": "upper(code)", "day": "day + INTERVAL 1 DAY", "size": "'#' || size"})
    load(lake, {"code": "a", "day": "2024-01-01", "size": 0.5})
    load(lake, {"code": "2024-01-01", "day": None, "size": 1})
    assert lake.sql("SELECT code, size FROM db.t WHERE day IS NULL") == [
        {"code": "2024-01-01", "size": "#1.0"}
    ]


@pytest.mark.parametrize(("name", "status"), [("id", 2), ("label", 1)])
def test_a_computed_key_is_never_spelled_in_two_ways(lake, name, status):
    define(lake, {name: "'o-' || id"}, mode="merge", key=name)
    load(lake, {"id": 1})
    assert "`id`" in load(lake, {"id": 1}, {"id": 1.5}, status=status)
    lake.tarn("replay", "p")
    assert lake.column("SELECT count(*) FROM db.t") == [2]


def test_an_edit_is_reported_until_a_replay_computes_the_old_rows(lake):
    define(lake, {})
    load(lake, {"n": 2})
    for sql, value in [("n + 1", 3), ("'#' || n", "#2")]:
        define(lake, {"more": sql})
        assert "tarn replay p" in lake.tarn("status", status=1).stdout
        lake.tarn("replay", "p")
        assert lake.rows("db.t") == [{"n": 2, "more": value}]
    define(lake, {"more": "n > 1"})
    assert "replay needed: the column `more`" in load(lake, {"n": 3}, status=2)


def test_mistakes_name_the_column(lake):
    define(lake, {"total": "n *"})
    assert "table.columns.total.sql: syntax error" in lake.error("validate", status=2)
    define(lake, {"total": "sum(n) OVER ()"})
    assert "one record at a time" in lake.error("validate", status=2)
    define(lake, {"total": {"sql": "n", "from": "n"}})
    assert "unknown key `from`" in lake.error("validate", status=2)
    define(lake, {"fine": "1", "total": "text::INTEGER"})
    assert "table.columns.total.sql: Conversion Error" in load(lake, {"text": "x", "price": 1}, status=1)
    for sql in ("sum(price)", "unnest([1, 2])"):
        define(lake, {"total": sql})
        assert "table.columns.total.sql" in lake.error("run", "p")
    assert lake.json("tables")[0]["name"] == "scraper.signals"
    assert len(lake.json("tables")) == 1
    define(lake, {"total": "prise * 2"})
    assert "`prise`, which no record has (did you mean `price`?)" in lake.tarn("run", "p").stderr


@pytest.mark.parametrize("mode", ["append", "merge"])
def test_a_required_one_rejects_its_record(lake, mode):
    define(lake, {"half": {"sql": "nullif(n, 0) / 2", "required": True}}, mode=mode, key="n")
    assert "`half` has no value" in load(lake, {"n": 0}, status=1)
