"""`delete_when`, `delete_missing`, `deletes: soft` and `unchanged`."""

import json
from itertools import permutations

import pytest
from changing import repair
from feed import Feed, slot
from harness import Reply
from importing import parquet


def merging(lake, api, **table):
    return Feed(lake, api, **{"mode": "merge", "key": "id"} | table)


def gone(key, **more):
    return {"id": key, "deleted": True} | more


def days(feed, column):
    return dict(map(dict.values, feed.lake.sql(f"SELECT id, day({column}) FROM {feed.table}")))


@pytest.mark.parametrize("order_by", [{}, {"order_by": "v"}])
def test_delete_with_only_its_key_finds_the_row_in_any_partition(lake, api, order_by):
    columns = {"at": {"type": "timestamptz", "required": True}}
    feed = merging(lake, api, delete_when="deleted", partition_by=["day(at)"], columns=columns, **order_by)
    feed.run(1, [{"id": key, "at": slot(key), "v": 5} for key in (1, 2, 3)])
    feed.run(2, [gone(2), gone(9)])
    assert feed.values("id") == [1, 3]
    feed.replay()
    assert feed.values("id") == [1, 3]


def test_record_that_is_no_delete_still_needs_its_required_columns(lake, api):
    feed = merging(lake, api, delete_when="deleted", columns={"name": {"type": "string", "required": True}})
    feed.run(1, [{"id": 1, "name": "a"}])
    assert "required column `name`" in feed.run(2, [gone(5), {"id": 1, "size": 2}], status=1)
    feed.declare(max_rejects=1)
    feed.run(2)
    assert feed.values("id", "name") == [(1, "a")]
    assert [(json.loads(text), place) for text, place in feed.rejects("record", "_position")] == [
        ({"id": 1, "size": 2}, 2)
    ]


@pytest.mark.parametrize("order", list(permutations([1, 2, 3]))[::2])
@pytest.mark.parametrize("delete", [gone(1, v=6), gone(1)])
def test_older_record_does_not_bring_the_row_back(lake, api, order, delete):
    feed = merging(lake, api, delete_when="deleted", order_by="v", columns={"v": "int"})
    crawls = {1: [{"id": 1, "v": 5}, {"id": 2, "v": 1}], 2: [delete], 3: [{"id": 1, "v": 4}]}
    for day in order:
        feed.run(day, crawls[day])
    assert feed.values("id") == [2]
    feed.run(4, [{"id": 1, "v": 7}])
    assert feed.values("id") == [1, 2]


@pytest.mark.parametrize(
    ("condition", "marks", "table"),
    [
        ("op = 'D'", {"op": "D"}, {"extra": "ignore"}),
        ("op = 'D'", {"op": "D"}, {"extra": "fail"}),
        ("meta.removedAt IS NOT NULL", {"meta": {"removedAt": "2026-01-01"}}, {"extra": "ignore"}),
        ("meta.gone", {"meta": {"gone": True}}, {}),
        ("isDeleted", {"isDeleted": True}, {}),
        ("is_deleted", {"isDeleted": True}, {}),
        ('"@removed".reason IN (SELECT $$deleted$$)', {"@removed": {"reason": "deleted"}}, {}),
    ],
)
def test_condition_may_name_keys_that_are_no_columns(lake, api, condition, marks, table):
    feed = merging(lake, api, delete_when=condition, columns={"id": "long"}, **table)
    feed.run(1, [{"id": 1}, {"id": 2} | ({} if table else {"meta": {"tag": 1}})])
    feed.run(2, [{"id": 1} | marks])
    assert feed.values("id") == [2]
    if table:
        assert list(feed.types()) == ["id"]


def test_one_delete_at_the_end_of_a_large_file_is_seen(lake):
    rows = "".join(f'{{"id": {key}, "padding": "{key:060}"}}\n' for key in range(100_000))
    lake.write("in.jsonl", rows + '{"id": 7, "op": "D"}\n')
    table = {"name": "s.t", "mode": "merge", "key": "id", "extra": "ignore", "columns": {"id": "long"}}
    lake.pipeline("p", {"source": {"files": "in.jsonl"}, "table": table | {"delete_when": "op = 'D'"}})
    lake.tarn("run", "p")
    assert lake.column("SELECT count(*) FROM s.t") == [99_999]


@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
def test_deletes_in_files_of_columns(lake, name):
    lake.write(
        name, "id,op\n1,I\n2,I\n1,D\n" if name == "in.csv" else parquet({"id": [1, 2, 1], "op": list("IID")})
    )
    table = {"name": "s.t", "mode": "merge", "key": "id", "extra": "ignore", "columns": {"id": "long"}}
    lake.pipeline("p", {"source": {"files": name}, "table": table | {"delete_when": "op = 'D'"}})
    lake.tarn("run", "p")
    assert lake.rows("s.t") == [{"id": 2}]


def test_likely_typo_in_the_condition_is_named(lake, api):
    assert "`deleted`" in merging(lake, api, delete_when="deletd").run(1, [gone(1)])
    assert "warning" not in merging(lake, api, delete_when="deleted").run(2, [{"id": 2, "created": 1}])


def test_new_condition_asks_for_a_replay(lake, api):
    feed = merging(lake, api)
    feed.run(1, [{"id": 1}, gone(2)])
    feed.declare(delete_when="deleted")
    assert repair(lake) == ["tarn replay items"]
    assert feed.values("id") == [1]


def test_delete_removes_the_older_row_of_an_import(lake, api):
    lake.write("old.jsonl", '{"id": 1, "v": 1}\n{"id": 2, "v": 1}\n')
    lake.tarn("import", "old.jsonl", "--table", Feed.table, "--mode", "merge", "--key", "id")
    feed = merging(lake, api, delete_when="deleted", order_by="v")
    feed.run(1, [gone(1, v=2)])
    assert feed.values("id") == [2]
    assert "table of its own" in feed.run(2, [gone(2)], status=1)


def test_soft_delete_keeps_the_row_and_its_first_time(lake, api):
    checks = [{"unique": "name"}, {"not_null": "name"}]
    feed = merging(lake, api, delete_when="deleted", deletes="soft", checks=checks)
    feed.run(1, [{"id": 1, "name": "a", "state": "open"}, {"id": 2, "name": "b"}])
    feed.run(2, [gone(1, state="closed"), gone(3), {"id": 4, "name": "a"}])
    feed.run(3, [gone(1)])
    assert feed.values("id", "name", "state")[0] == (1, "a", "closed")
    assert days(feed, "_deleted_at") == {1: 2, 2: None, 3: 2, 4: None}
    feed.run(4, [{"id": 3, "name": "c"}])
    for _ in range(2):
        assert days(feed, "_deleted_at") == {1: 2, 2: None, 3: None, 4: None}
        feed.replay()


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 1, 2), (2, 3, 1)])
@pytest.mark.parametrize("deletes", ["hard", "soft"])
def test_missing_keys_are_deleted_in_whatever_order_crawls_load(lake, api, order, deletes):
    feed = merging(lake, api, delete_missing=True, deletes=deletes)
    for day in order:
        feed.run(day, [{"id": key} for key in {1: [1, 2, 3], 2: [1], 3: [1, 3]}[day]])
    if deletes == "hard":
        assert feed.values("id") == [1, 3]
    else:
        assert days(feed, "_deleted_at") == {1: None, 2: 2, 3: None}


def test_crawl_that_fails_midway_deletes_nothing(lake, api):
    feed = merging(lake, api, delete_missing=True)
    feed.run(1, [{"id": 1}], [{"id": 2}])
    api.handler = lambda request: [{"id": 1}] if request.query["page"] == "1" else Reply(status=403)
    lake.tarn("run", "items", "--slot", slot(2), status=1)
    assert feed.values("id") == [1, 2]


def test_crawl_with_a_rejected_record_deletes_nothing(lake, api):
    feed = merging(lake, api, delete_missing=True, max_rejects=1, columns={"size": "int"})
    feed.run(1, [{"id": 1, "size": 1}, {"id": 2, "size": 1}])
    assert "deletes nothing" in feed.run(2, [{"id": 1, "size": 2}, {"id": 2, "size": "large"}])
    assert feed.values("id", "size") == [(1, 2), (2, 1)]


def test_crawl_with_a_skipped_request_deletes_nothing(lake, api):
    http = {
        "url": api.url + "/{{ item }}",
        "for_each": {"values": [1, 2], "as": "item"},
        "rules": [{"status": 403, "do": "skip"}],
    }
    table = {"name": "s.t", "mode": "merge", "key": "id", "delete_missing": True}
    lake.pipeline("p", {"source": {"http": http}, "table": table})
    api.handler = lambda request: [{"id": int(request.path[1:])}]
    lake.tarn("run", "p")
    api.handler = lambda request: [{"id": 1}] if request.path == "/1" else Reply(status=403)
    assert "deletes nothing" in lake.tarn("run", "p").stderr
    assert lake.column("SELECT id FROM s.t ORDER BY id") == [1, 2]


def test_items_from_an_incomplete_crawl_delete_nothing(lake, api):
    each = {"values": ["a", "b"], "as": "shop"}
    http = {"url": api.url + "/shops/{{ shop }}", "for_each": each, "rules": [{"status": 404, "do": "skip"}]}
    lake.pipeline("shops", {"source": {"http": http}})
    http = {"url": api.url + "/items/{{ shop.id }}", "for_each": {"pipeline": "shops", "as": "shop"}}
    table = {"name": "s.t", "mode": "merge", "key": "id", "delete_missing": True}
    lake.pipeline("p", {"source": {"http": http}, "table": table})
    for lost in (None, "/shops/b"):
        api.handler = lambda request, lost=lost: Reply(
            [{"id": request.path[-1]}], 404 if request.path == lost else 200
        )
        lake.tarn("run", "shops", "--downstream")
        assert lake.column("SELECT id FROM s.t ORDER BY id") == ["a", "b"]


def test_records_own_deleted_at_can_delete_softly(lake, api):
    feed = merging(lake, api, deletes="soft", delete_when="_deleted_at IS NOT NULL")
    feed.run(2, [{"id": 1, "_deleted_at": slot(1)}, {"id": 2}])
    assert days(feed, "_deleted_at") == {1: 2, 2: None}


def test_tombstones_do_not_leave_their_table(lake, api):
    merging(lake, api, delete_when="deleted").run(1, [gone(1)])
    assert Feed.table in lake.error("drop", Feed.table + "_tombstones", status=2)
    assert "belongs to" in lake.error("rename", "--table", Feed.table + "_tombstones", "s.other", status=2)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"mode": "history"}, {"mode": "merge"}),
        ({"deletes": "soft"}, {"deletes": "hard"}),
        ({"children": {"tags": {}}}, {"key": "code"}),
        ({"mode": "append", "children": {"tags": {}}}, {"key": "code"}),
    ],
)
def test_rows_are_not_kept_where_they_would_mean_something_else(lake, api, before, after):
    feed = merging(lake, api, **before)
    feed.run(1, [{"id": 1, "code": "a", "tags": [1]}])
    feed.declare(**after)
    assert "--keep-rows" not in feed.replay("--keep-rows", status=2)
    assert repair(lake) == ["tarn replay items"]
    if "children" in before:
        assert lake.rows(Feed.table + "_tags") == [{"parent_code": "a", "_index": 0, "value": 1}]


def test_snapshot_of_a_day_is_the_whole_set(lake):
    table = {"name": "s.t", "mode": "merge", "key": "id", "delete_missing": True}
    source = {"http": {"url": URL + "/{{ slot.start }}", "params": {"as_of": "{{ slot.start }}"}}}
    lake.pipeline("p", {"schedule": "@daily", "source": source, "table": table})
    assert lake.json("validate")[0]["valid"]


def test_file_that_is_written_anew_is_the_whole_set(lake):
    table = {"name": "s.t", "mode": "merge", "key": "id", "delete_missing": True, "deletes": "soft"}
    lake.pipeline("p", {"source": {"files": "in/*.csv"}, "table": table})
    lake.write("in/b.csv", "id\n9\n")
    for ids in ("1\n2\n", "1\n3\n"):
        lake.write("in/a.csv", "id\n" + ids)
        lake.tarn("run", "p")
    for _ in range(2):
        assert lake.column("SELECT id FROM s.t WHERE _deleted_at IS NULL ORDER BY id") == [1, 3, 9]
        assert lake.column("SELECT id FROM s.t WHERE _deleted_at IS NOT NULL") == [2]
        lake.tarn("replay", "p")


def test_old_crawls_of_single_files_are_not_replayed_as_whole_sets(lake):
    table = {"name": "s.t", "mode": "merge", "key": "id"}
    lake.pipeline("p", {"source": {"files": "*.csv"}, "table": table})
    for key in (1, 2):
        lake.write(f"{key}.csv", f"id\n{key}\n")
        lake.tarn("run", "p")
    lake.pipeline("p", {"source": {"files": "*.csv"}, "table": table | {"delete_missing": True}})
    assert "tarn reset p" in lake.error("replay", "p", status=2)
    lake.tarn("reset", "p", "--yes")
    lake.tarn("run", "p")
    assert lake.column("SELECT id FROM s.t ORDER BY id") == [1, 2]


URL = "http://127.0.0.1:9/items"
CURSOR = {"http": {"url": URL}, "incremental": {"field": "id", "param": "after", "add": 1}}


@pytest.mark.parametrize(
    ("source", "table", "message"),
    [
        (CURSOR, {"delete_missing": True}, "past the cursor"),
        (
            {"http": {"url": URL, "params": {"updatedSince": "{{ slot.start }}"}}},
            {"delete_missing": True},
            "its slot",
        ),
        ({"sql": "FROM s.u WHERE t >= {{ slot.start }}"}, {"delete_missing": True}, "its slot"),
        ({"http": {"url": URL}}, {"unchanged": "same", "where": "size > 1"}, "partial update"),
        (
            {"http": {"url": URL + "?from={{ slot.start }}&to={{ slot.end }}"}},
            {"delete_missing": True},
            "its slot",
        ),
        (
            {"http": {"url": URL + "/{{ item.id }}", "for_each": {"pipeline": "new", "as": "item"}}},
            {"delete_missing": True},
            "`new`",
        ),
        (
            {"http": {"url": URL + "/{{ item.id }}", "for_each": {"pipeline": "since", "as": "item"}}},
            {"delete_missing": True},
            "`since`",
        ),
        ({"http": {"url": URL}}, {"mode": "append", "delete_when": "gone"}, "`merge` and `history`"),
        ({"http": {"url": URL}}, {"mode": "history", "deletes": "soft"}, "_valid_to"),
        ({"http": {"url": URL}}, {"delete_when": "gone AND"}, "syntax error"),
        ({"http": {"url": URL}}, {"deletes": "soft", "columns": {"_deleted_at": "date"}}, "rename it"),
    ],
)
def test_settings_that_are_refused(lake, source, table, message):
    lake.pipeline("new", {"source": CURSOR})
    lake.pipeline("since", {"source": {"http": {"url": URL + "?since={{ slot.start }}"}}})
    lake.pipeline(
        "p",
        {
            "schedule": "@daily",
            "source": source,
            "table": {"name": "s.t", "mode": "merge", "key": "id"} | table,
        },
    )
    assert message in lake.error("validate", "p", status=2)


def test_nothing_else_may_load_a_table_whose_missing_keys_are_deleted(lake, api):
    feed = merging(lake, api, delete_missing=True)
    feed.run(1, [{"id": 1}])
    lake.write("more.csv", "id\n2\n")
    assert "delete_missing" in lake.error("import", "more.csv", "--table", Feed.table, status=2)
    assert feed.values("id") == [1]


def test_a_delete_is_seen_where_only_a_late_record_has_a_key_that_a_column_takes(lake):
    table = {"name": "s.t", "mode": "merge", "key": "id", "delete_when": "isGone"}
    lake.pipeline("p", {"source": {"files": "*.jsonl"}, "table": table})
    lake.write("a.jsonl", '{"id": -1, "isGone": false}\n')
    lake.tarn("run", "p")
    filler = "".join(f'{{"id": {n}, "text": "{"x" * 200}"}}\n' for n in range(40_000))
    lake.write("b.jsonl", filler + '{"id": -1, "isGone": true}\n')
    lake.tarn("run", "p")
    assert lake.column("SELECT min(id) FROM s.t") == [0]


def test_unchanged_is_not_null(lake, api):
    columns = {"doc": {"from": "bigDoc", "type": "string", "required": True}}
    feed = merging(lake, api, unchanged="same", columns=columns)
    feed.run(1, [{"id": 1, "bigDoc": "long", "n": 1, "note": "x"}, {"id": 2, "bigDoc": "d", "n": 1}])
    feed.run(
        2,
        [
            {"id": 1, "n": 2, "same": ["bigDoc"]},
            {"id": 2, "bigDoc": "e", "same": ["n"]},
            {"id": 2, "n": 3, "same": ["doc"]},
        ],
    )
    for _ in range(2):
        assert feed.values("id", "doc", "n", "note") == [(1, "long", 2, None), (2, "e", 3, None)]
        assert "same" not in feed.types()
        feed.replay()
    assert "no earlier row" in feed.run(3, [{"id": 3, "same": ["doc"]}])
