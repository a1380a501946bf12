"""`mode: history`."""

from itertools import permutations

import pytest
from changing import repair
from feed import FORGET_AT_ONCE, Feed, slot


def history(lake, api, **table):
    return Feed(lake, api, **{"mode": "history", "key": "id"} | table)


def price(value, day=None, key=1):
    return {"id": key, "price": value} | ({"at": slot(day)} if day else {})


def versions(feed):
    """Each one's key, price, and the days when it began and ended, as PyIceberg reads them."""
    rows = feed.lake.rows(feed.table)
    assert feed.lake.column(f"SELECT count(*) FROM {feed.table}") == [len(rows)]
    found = [
        (row["id"], row["price"], row["_valid_from"].day, row["_valid_to"] and row["_valid_to"].day)
        for row in rows
    ]
    return sorted(found, key=lambda version: (version[0], version[2]))


@pytest.mark.parametrize("order", list(permutations([1, 2, 3, 4]))[::5])
def test_key_that_leaves_and_returns_unchanged_has_two_versions_with_a_gap(lake, api, order):
    feed = history(lake, api, delete_missing=True)
    crawls = {1: [price(5), price(1, key=2)], 2: [price(1, key=2)], 3: [price(5), price(2, key=2)]}
    for day in order:
        feed.run(day, crawls[min(day, 3)])
    assert versions(feed) == [(1, 5, 1, 2), (1, 5, 3, None), (2, 1, 1, 3), (2, 2, 3, None)]
    assert [table["name"] for table in lake.json("tables")] == ["scraper.signals", Feed.table]


def test_key_that_returns_with_its_old_time_begins_at_its_slot(lake, api):
    feed = history(lake, api, delete_missing=True, order_by="at")
    for day, records in [(2, [price(5, 1)]), (3, []), (4, [price(5, 1)]), (5, [price(5, 1)])]:
        feed.run(day, records)
    assert versions(feed) == [(1, 5, 1, 3), (1, 5, 4, None)]


def test_unchanged_records_write_nothing(lake, api):
    feed = history(lake, api)
    record = price(5) | {"tags": ["a"], "size": {"w": 1.5}}
    feed.run(1, [record])
    files = feed.stored("*.parquet")
    feed.run(2, [record | {"new": None}, record])
    assert feed.stored("*.parquet") == files
    feed.run(3, [record | {"size": {"w": 2.5}}])
    assert versions(feed) == [(1, 5, 1, 3), (1, 5, 3, None)]


def test_late_records_take_their_place_with_no_raw_page(lake, api):
    lake.write("tarn.yaml", FORGET_AT_ONCE)
    feed = history(lake, api, order_by="at", delete_when="gone")
    feed.run(20, [price(1, 2), price(4, 8), price(None, 6) | {"gone": True}])
    lake.tarn("prune", "items", "--before", slot(25), "--yes")
    feed.run(10, [price(2, 4), price(1, 2)])
    feed.run(21, [price(0, 1), price(4, 8)])
    assert versions(feed) == [(1, 0, 1, 2), (1, 1, 2, 4), (1, 2, 4, 6), (1, 4, 8, None)]


def test_later_record_of_the_same_time_is_a_correction(lake, api):
    feed = history(lake, api, order_by="at")
    feed.run(5, [price(1, 1), price(2, 2)])
    feed.run(6, [price(9, 1)])
    assert versions(feed) == [(1, 9, 1, 2), (1, 2, 2, None)]
    feed.recrawl(6)
    assert versions(feed) == [(1, 1, 1, 2), (1, 2, 2, None)]


def test_recrawl_needs_only_the_pages_of_later_slots(lake, api):
    feed = history(lake, api)
    for day, value in [(1, 1), (2, 2), (3, 2)]:
        feed.run(day, [price(value)])
    lake.tarn("prune", "items", "--before", slot(2), "--yes")
    feed.recrawl(2, [price(1)])
    assert versions(feed) == [(1, 1, 1, 3), (1, 2, 3, None)]


def test_unique_is_checked_among_the_current_versions(lake, api):
    feed = history(lake, api, checks=[{"unique": "id"}, {"unique": "price"}])
    feed.run(1, [price(1)])
    feed.run(2, [price(2), price(1, key=2)])
    assert "unique: price" in feed.run(3, [price(2, key=3)], status=1)


def test_each_version_of_a_file_adds_to_the_history(lake):
    lake.pipeline(
        "p", {"source": {"files": "prices.csv"}, "table": {"name": "s.t", "mode": "history", "key": "id"}}
    )
    for value in (1, 2, 2, 3):
        lake.write("prices.csv", f"id,price\n1,{value}\n")
        lake.tarn("run", "p")
    before = lake.sql("FROM s.t ORDER BY _valid_from")
    assert [(row["price"], row["_valid_to"] is None) for row in before] == [(1, False), (2, False), (3, True)]
    lake.tarn("replay", "p")
    assert lake.sql("FROM s.t ORDER BY _valid_from") == before


def test_imports_make_a_history_that_no_other_mode_may_touch(lake):
    for value in (1, 2):
        lake.write("prices.csv", f"id,price\n1,{value}\n")
        lake.tarn("import", "prices.csv", "--table", "s.t", "--mode", "history", "--key", "id")
    lake.write("prices.csv", "id,price\n1,3\n")
    assert "history" in lake.error(
        "import", "prices.csv", "--table", "s.t", "--mode", "merge", "--key", "id", status=2
    )
    assert lake.column("SELECT price FROM s.t ORDER BY _valid_from") == [1, 2]


def test_history_of_another_table_and_a_transform_of_that(lake, api):
    feed = Feed(lake, api, mode="overwrite")
    table = {"name": "s.past", "mode": "history", "key": "id", "delete_missing": True}
    lake.pipeline("past", {"source": {"sql": f"SELECT id, price FROM {Feed.table}"}, "table": table})
    lake.pipeline(
        "copy",
        {
            "source": {"sql": "SELECT price, _valid_to FROM s.past"},
            "table": {"name": "s.copy", "mode": "overwrite"},
        },
    )
    for day, value in [(1, 1), (2, 2)]:
        feed.run(day, [price(value)], options=["--downstream"])
    assert lake.column("SELECT _valid_to IS NULL FROM s.copy ORDER BY price") == [False, True]
    # The change is dated after its input's second crawl, and not just after the first result.
    second = f"SELECT max(published_at) FROM scraper.signals WHERE endpoint = '{feed.name}'"
    assert lake.column(f"SELECT _valid_from >= ({second}) FROM s.past WHERE price = 2") == [True]


def test_merge_becomes_a_history_by_a_replay(lake, api):
    feed = history(lake, api, mode="merge")
    for day in (1, 2):
        feed.run(day, [price(day)])
    feed.declare(mode="history")
    assert repair(lake) == ["tarn replay items"]
    assert versions(feed) == [(1, 1, 1, 2), (1, 2, 2, None)]
    feed.declare(mode="merge")
    feed.replay()
    assert lake.rows(Feed.table) == [price(2)]


def test_column_that_is_renamed_or_widened_makes_no_version(lake, api):
    feed = history(lake, api, columns={"cost": {"from": "price"}})
    feed.run(1, [price(5)])
    feed.declare(columns={"price": {"from": "price"}})
    feed.run(2, [price(5), price(0.5, key=2)])
    assert versions(feed) == [(1, 5.0, 1, None), (2, 0.5, 2, None)]


def test_key_with_more_records_than_a_batch(lake):
    lake.write("in.jsonl", "".join(f'{{"id": {n % 3}, "at": {n}}}\n' for n in range(60_000)))
    columns = {"at": {"type": "timestamptz", "unit": "s"}}
    table = {"name": "s.t", "mode": "history", "key": "id", "order_by": "at", "columns": columns}
    lake.pipeline("p", {"source": {"files": "in.jsonl"}, "table": table})
    lake.tarn("run", "p")
    lengths = (
        "SELECT epoch(_valid_to - _valid_from)::INT AS length, count(*) AS n FROM s.t GROUP BY 1 ORDER BY 1"
    )
    assert lake.sql(lengths) == [{"length": 3, "n": 59_997}, {"length": None, "n": 3}]
