"""`children`: lists as tables of their own."""

from decimal import Decimal

import pytest
from changing import repair, status
from feed import Feed, path_of
from importing import parquet

LINES = "shop.items_lines"


def invoice(key, *amounts, **more):
    return {
        "id": key,
        "lines": {"data": [{"amount": amount} for amount in amounts], "has_more": False},
    } | more


def invoices(lake, api, child=(), **table):
    children = {"lines": {"records": "lines.data", **dict(child)}}
    return Feed(lake, api, **{"mode": "merge", "key": "id", "children": children} | table)


def lines(feed, table=LINES):
    return feed.values("parent_id", "_index", "amount", table=table)


def names(lake):
    return [table["name"] for table in lake.json("tables") if table["name"] != "scraper.signals"]


def test_elements_are_committed_replaced_and_deleted_with_their_parent(lake, api):
    feed = invoices(lake, api, delete_when="deleted")
    feed.run(1, [invoice(1, 10, 11), invoice(2, 20), invoice(3), invoice(4, 1), invoice(4, 40)])
    assert sorted(feed.head()["changed"]) == [Feed.table, LINES]
    assert feed.types() == {"id": "long", "lines": "struct<has_more: boolean>"}
    assert lines(feed) == [(1, 0, 10), (1, 1, 11), (2, 0, 20), (4, 0, 40)]
    feed.run(2, [invoice(1, 12), {"id": 2, "deleted": True}, invoice(3, 30), invoice(4)])
    assert lines(feed) == [(1, 0, 12), (3, 0, 30)]
    assert lake.json("lineage", LINES, "--where", "amount = 30")[0]["url"].endswith("/items?page=1")
    lake.tarn("rollback", "main~1")
    assert lines(feed) == [(1, 0, 10), (1, 1, 11), (2, 0, 20), (4, 0, 40)]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ({"mode": "append"}, [1, 3]),
        ({"mode": "overwrite"}, [3]),
        ({"mode": "overwrite_partitions", "partition_by": ["id"]}, [1, 3]),
        ({"mode": "append", "where": "id = 1"}, [1]),
    ],
)
def test_other_modes_and_recrawls(lake, api, table, expected):
    feed = invoices(lake, api, **table)
    feed.run(1, [invoice(1, 1)])
    feed.run(2, [invoice(2, 2)])
    feed.recrawl(2, [invoice(2, 3)])
    for _ in range(2):
        assert feed.values("amount", table=LINES) == expected
        feed.replay()


def test_nested_lists_plain_values_and_a_key_of_two_columns(lake, api):
    children = {"lines": {"children": {"taxes": {}}}, "tags": {}}
    feed = Feed(lake, api, mode="merge", key=["shop", "id"], children=children)
    feed.run(
        1, [{"shop": "a", "id": 1, "tags": ["x", None], "lines": [{"n": 1}, {"n": 2, "taxes": {"rate": 7}}]}]
    )
    parent = {"parent_shop": "a", "parent_id": 1}
    assert lake.rows(Feed.table) == [{"shop": "a", "id": 1}]
    assert lake.rows(LINES + "_taxes") == [parent | {"parent_index": 1, "_index": 0, "rate": 7}]
    assert feed.values("_index", "n", table=LINES) == [(0, 1), (1, 2)]
    assert feed.values("_index", "value", table="shop.items_tags") == [(0, "x"), (1, None)]


def test_child_has_its_own_columns_rejects_and_checks(lake, api):
    columns = {"amount": "decimal(6,2)"}
    total = "FROM this c JOIN shop.items p ON p.id = c.parent_id WHERE c.amount > p.most"
    feed = invoices(
        lake, api, {"columns": columns, "checks": [{"range": {"column": "amount", "min": 0}}, {"sql": total}]}
    )
    feed.run(1, [invoice(1, "1.50", most=5)])
    before = feed.state()
    for day, amount, message in [(2, -1, "range: amount"), (3, 6, "FROM this"), (4, "much", "does not fit")]:
        said = feed.run(day, [invoice(1, amount, 2, most=5)], status=1)
        assert LINES in said
        assert message in said
        assert feed.state() == before
    assert lines(feed) == [(1, 0, Decimal("1.50"))]
    feed.declare(max_rejects=1)
    feed.run(4)
    assert lines(feed) == [(1, 1, Decimal(2))]
    assert feed.values("_position", table=LINES + "_rejects") == [1]


def test_change_in_the_list_alone_is_a_new_version(lake, api):
    feed = invoices(lake, api, mode="history")
    for day, amount in [(1, 1), (2, 1), (3, 2)]:
        feed.run(day, [invoice(1, amount)])
    spans = "SELECT day(_valid_from) AS a, day(_valid_to) AS b FROM {} ORDER BY 1"
    assert (
        lake.sql(spans.format(LINES))
        == lake.sql(spans.format(Feed.table))
        == [{"a": 1, "b": 3}, {"a": 3, "b": None}]
    )


@pytest.mark.parametrize(
    ("name", "content", "source"),
    [
        (
            "in.parquet",
            parquet(
                {"id": [1, 2], "lines": [{"data": [{"amount": 5}, {"amount": 6}]}, {"data": [{"amount": 7}]}]}
            ),
            {},
        ),
        (
            "in.xml",
            "<all><i><id>1</id><lines><data><amount>5</amount></data><data><amount>6</amount></data></lines></i>"
            "<i><id>2</id><lines><data><amount>7</amount></data></lines></i></all>",
            {"records": "all.i"},
        ),
    ],
    ids=["parquet", "xml"],
)
def test_other_formats(lake, name, content, source):
    lake.write(name, content)
    table = {"name": "s.t", "key": "id", "children": {"lines": {"records": "lines.data"}}}
    lake.pipeline("p", {"source": {"files": name} | source, "table": table})
    lake.tarn("run", "p")
    assert lake.rows("s.t") == [{"id": 1}, {"id": 2}]
    assert sorted(tuple(row.values()) for row in lake.rows("s.t_lines")) == [(1, 0, 5), (1, 1, 6), (2, 0, 7)]


def test_elements_keep_the_types_of_their_source(lake):
    element = (
        "{'d': 12345678901234567.89::DECIMAL(20,2), 'b': 'a'::BLOB, 's': '2020-01-01', 'f': 'inf'::DOUBLE}"
    )
    query = f"SELECT 1 AS id, [{element}] AS lines"
    lake.tarn("sql", f"COPY ({query}) TO '{lake.folder}/in.parquet'")
    for name, source in {"q": {"sql": query}, "f": {"files": "in.parquet"}}.items():
        table = {"name": f"s.{name}", "mode": "overwrite", "children": {"lines": {}}}
        lake.pipeline(name, {"source": source, "table": table})
        lake.tarn("run", name)
        values = {"d": Decimal("12345678901234567.89"), "b": b"a", "s": "2020-01-01", "f": float("inf")}
        assert lake.rows(f"s.{name}_lines") == [{"_index": 0} | values]


def test_key_columns_are_followed_through_a_rename_and_another_order(lake, api):
    columns = {"id": "long", "shop": "long"}
    feed = invoices(lake, api, key=["id", "shop"], columns=columns)
    feed.run(1, [invoice(1, 5, shop=7)])
    feed.declare(key=["store", "id"], columns={"id": "long", "store": {"from": "shop", "type": "long"}})
    feed.run(2, [invoice(2, 6, shop=8)])
    assert feed.values("parent_id", "parent_store", table=LINES) == [(1, 7), (2, 8)]


def test_query_whose_rows_come_in_any_order(lake):
    query = "SELECT id, [id, -id] AS lines FROM range(5000) t(id) ORDER BY random()"
    table = {"name": "s.t", "mode": "overwrite", "key": "id", "children": {"lines": {}}}
    lake.pipeline("p", {"source": {"sql": query}, "table": table})
    lake.tarn("run", "p")
    assert lake.column("SELECT count(*) FROM s.t_lines WHERE parent_id = abs(value)") == [10_000]


def test_child_that_is_added_later_is_filled_by_the_replay_that_status_names(lake, api):
    feed = invoices(lake, api, children={})
    feed.run(1, [invoice(1, 1)])
    feed = invoices(lake, api)
    feed.run(2, [invoice(2, 2) | {"lines": {"data": [{"amount": 2, "new": 1}]}}])
    assert repair(lake) == ["tarn replay items"]
    assert lines(feed) == [(1, 0, 1), (2, 0, 2)]


def test_child_that_has_left_the_file_still_follows_its_parent(lake, api):
    feed = invoices(lake, api)
    feed.run(1, [invoice(1, 1), invoice(2, 2)])
    feed.declare(children={})
    feed.run(2, [invoice(2, 3)])
    assert lines(feed) == [(1, 0, 1)]


def test_columns_widen_in_a_child_and_in_its_parents_key(lake, api):
    feed = invoices(lake, api, columns={"id": "int"})
    feed.run(1, [invoice(1, 1)])
    feed.declare(columns={"id": "long"})
    feed.run(2, [invoice(2**40, 0.5)])
    assert lines(feed) == [(1, 0, 1), (2**40, 0, 0.5)]


def test_children_are_renamed_and_dropped_with_their_parent(lake, api):
    feed = invoices(lake, api)
    feed.run(1, [invoice(1, 1)])
    lake.tarn("rename", "--table", Feed.table, "shop.bills")
    feed.declare(name="shop.bills")
    feed.run(2, [invoice(2, 2)])
    assert names(lake) == ["shop.bills", "shop.bills_lines"]
    assert lines(feed, "shop.bills_lines") == [(1, 0, 1), (2, 0, 2)]
    lake.tarn("drop", "shop.bills")
    assert names(lake) == []
    feed.replay()
    lake.tarn("drop", "--pipeline", "items", "--yes")
    assert names(lake) == []


@pytest.mark.parametrize("loss", ["drop", "damage"])
def test_child_that_is_lost_shows_in_status(lake, api, loss):
    feed = invoices(lake, api)
    feed.run(1, [invoice(1, 1)])
    if loss == "drop":
        lake.tarn("drop", LINES)
    else:
        [task] = lake.iceberg(LINES).scan().plan_files()
        (lake.folder / path_of(task.file.file_path)).unlink()
        lake.tarn("verify", status=1)
    assert repair(lake) == ["tarn replay items"]
    assert lines(feed) == [(1, 0, 1)]


def test_transform_of_a_child_follows_its_pipeline(lake, api):
    feed = invoices(lake, api)
    table = {"name": "s.total", "mode": "overwrite"}
    lake.pipeline(
        "total", {"source": {"sql": f"SELECT sum(amount)::BIGINT AS n FROM {LINES}"}, "table": table}
    )
    feed.run(1, [invoice(1, 1, 2)], options=["--downstream"])
    assert lake.column("FROM s.total") == [3]
    feed.run(2, [invoice(2, 4)])
    assert not status(lake)["ok"]


def test_no_table_is_taken_over(lake, api):
    lake.write("in.csv", "id\n1\n")
    lake.tarn("import", "in.csv", "--table", LINES)
    feed = invoices(lake, api)
    assert "another name" in feed.run(1, [invoice(1, 1)], status=2)
    lake.tarn("drop", LINES)
    feed.run(1)
    lake.write("in.csv", "id\n2\n")
    assert "nothing else may load" in lake.error("import", "in.csv", "--table", LINES, status=2)
