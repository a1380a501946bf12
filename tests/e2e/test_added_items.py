"""An item that is added to for_each.values is fetched for the past, and alone."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from crawling import define, sent
from harness import Reply, wait_for

TODAY = datetime.now(UTC).date()
DAYS = [str(TODAY - timedelta(days=n)) for n in (3, 2, 1)]


def listing(lake, api, *symbols, name="symbol", **table):
    params = {"symbol": f"{{{{ {name} }}}}", "day": "{{ slot.start | date }}"}
    for_each = {"values": list(symbols), "as": name}
    define(lake, api, params=params, for_each=for_each, schedule="@daily", table=table)
    api.requests.clear()


def rows(lake):
    return sorted((row["symbol"], str(row["day"]), row["version"]) for row in lake.rows("api.items"))


@pytest.fixture(autouse=True)
def three_days_of_two_symbols(lake, api):
    api.handler = lambda request: [request.query | {"version": 1}]
    listing(lake, api, "A", "B")
    lake.tarn("backfill", "items", "--from", DAYS[0], "--to", TODAY)
    api.handler = lambda request: [request.query | {"version": 2}]


def expected(**versions):
    return [(symbol, day, version) for symbol, version in versions.items() for day in DAYS]


def test_only_the_new_item_is_fetched_and_one_that_is_removed_keeps_its_rows(lake, api):
    listing(lake, api, "C", "B")
    status = lake.tarn("status", status=1).stdout
    assert "3 slots" in status
    assert "an item was added" in status
    assert "tarn run items --stale" in status
    lake.tarn("run", "items")
    assert sent(api, "symbol") == ["C"] * 3
    assert rows(lake) == expected(A=1, B=1, C=2)

    listing(lake, api, "A", "B", "C", "D")
    lake.tarn("run", "items", "--stale")
    assert sent(api, "symbol") == ["D"] * 3
    for command in (["status"], ["replay", "items"], ["verify"]):
        lake.tarn(*command)
    assert rows(lake) == expected(A=1, B=1, C=2, D=2)


def test_a_failure_in_the_middle_goes_on_with_the_new_items_alone(lake, api):
    listing(lake, api, "A", "B", "C", "D")
    answer, api.handler = api.handler, lambda r: Reply(status=400) if r.query["symbol"] == "D" else answer(r)
    lake.error("run", "items", "--stale")
    api.handler = answer
    lake.tarn("run", "items", "--stale")
    assert sorted(sent(api, "symbol")) == ["C"] * 3 + ["D"] * 4
    assert rows(lake) == expected(A=1, B=1, C=2, D=2)


def test_a_recrawl_still_fetches_every_item(lake, api):
    listing(lake, api, "A", "B", "C")
    lake.tarn("backfill", "items", "--from", DAYS[0], "--to", TODAY, "--recrawl")
    assert rows(lake) == expected(A=2, B=2, C=2)


@pytest.mark.parametrize(
    ("symbols", "name"),
    [(["B", "A"], "symbol"), (["a", "B"], "symbol"), (["A", "B"], "pair"), ([1, 2], "symbol")],
)
def test_another_spelling_or_another_list_fetches_nothing_twice(lake, api, symbols, name):
    listing(lake, api, *symbols, name=name)
    lake.tarn("status")
    lake.tarn("run", "items")
    assert api.requests == []


def test_an_item_that_is_edited_is_not_taken_for_a_new_one(lake, api):
    def with_items(*items, **more):
        params = {"symbol": "{{ x.s }}", "limit": "{{ x.limit }}", "day": "{{ slot.start | date }}", **more}
        values = [{"s": s, "limit": limit, "key": f"key-of-{s}-123", "zone": 1} for s, limit in items]
        headers = {"X-Api-Key": "{{ x.key }}"}
        for_each = {"values": values, "as": "x"}
        define(lake, api, "pairs", params=params, headers=headers, for_each=for_each, schedule="@daily")
        api.requests.clear()
        lake.tarn("run", "pairs")
        return sent(api, "symbol")

    assert with_items(("a", 10), ("b", 10)) == ["a", "b"]
    assert with_items(("a", 10), ("b", 50)) == []
    assert with_items(("a", 10), ("c", 10), ("A", 10), zone="{{ x.zone }}") == ["c", "A"]


def test_a_slot_whose_pages_are_pruned_keeps_its_rows(lake, api):
    lake.tarn("prune", "items", "--before", DAYS[1], "--yes")
    listing(lake, api, "A", "B", "C")
    assert json.loads(lake.tarn("prune", "items", "--before", TODAY, "--yes", "--json").stdout) == []
    lake.tarn("run", "items")
    assert rows(lake) == expected(A=1, B=1) + expected(C=2)[1:]


def test_the_scheduler_does_it_unasked(lake, api):
    listing(lake, api, "A", "B", "C")
    with lake.serve():
        wait_for(lambda: rows(lake) == expected(A=1, B=1, C=2))
    assert sent(api, "symbol") == ["C"] * 3


def test_with_a_cursor_the_new_item_starts_from_the_initial_value(lake, api):
    api.handler = lambda request: [{"n": n} for n in range(int(request.query["from"]), 3)]
    for symbols in (["A"], ["A", "B"]):
        api.requests.clear()
        cursor = {"incremental": {"field": "n", "param": "from", "initial": 1, "add": 1}}
        define(lake, api, "chain", "/{{ s }}", cursor, for_each={"values": symbols, "as": "s"})
        lake.tarn("run", "chain")
    assert [request.target for request in api.requests] == ["/A?from=3", "/B?from=1"]
