"""`tarn preview` shows what a run would load, and stores nothing."""

import json
from decimal import Decimal

from crawling import PAGED, define, records, sent


def preview(lake, *arguments):
    return json.loads(lake.tarn("preview", *arguments, "--json").stdout, parse_float=Decimal)


def files(lake):
    return {path: path.read_bytes() for path in lake.folder.rglob("*") if path.is_file()}


def test_it_shows_the_rows_and_types_of_a_run_and_leaves_nothing(lake, api, tmp_path):
    lake.env["TMPDIR"] = str(scratch := tmp_path / "scratch")
    scratch.mkdir()
    order = {"id": 1, "price": "1.10", "gone": False, "lines": [{"n": 2}]}
    api.serve_pages(
        [order, {"id": 9, "gone": True}, {"id": 8, "price": "x"}], [order | {"id": 2}], records(3)
    )
    table = {
        "mode": "merge",
        "key": "id",
        "delete_when": "gone",
        "children": {"lines": None},
        "max_rejects": 1,
    }
    table["columns"] = {"price": "decimal(30,20)", "twice": {"sql": "id * 2"}}
    define(lake, api, paginate=PAGED, table=table)
    before = files(lake)

    shown = preview(lake, "items", "--pages", 2)
    assert sent(api, "page") == ["1", "2"]
    assert (shown["pages"], shown["row_count"], shown["deletes"], len(shown["rejects"])) == (2, 2, 1, 1)
    assert shown["rows"][1] == {"id": 2, "price": Decimal("1.1"), "gone": False, "twice": 4}
    assert shown["children"][0]["rows"][0] == {"parent_id": 1, "_index": 0, "n": 2}
    text = lake.tarn("preview", "items").stdout
    assert "api.items: 1 row, 1 delete, 1 reject from 1 page" in text
    assert "api.items_lines: 1 row" in text
    assert files(lake) == before
    assert list(scratch.iterdir()) == []

    lake.tarn("run", "items")
    loaded = [
        (field.name, str(field.field_type).replace(" ", ""))
        for field in lake.iceberg("api.items").schema().fields
    ]
    assert [(column["name"], column["type"].replace(" ", "")) for column in shown["columns"]] == loaded[:4]


def test_it_goes_on_from_the_cursor_with_the_stored_types_and_moves_neither(lake, api):
    api.serve([{"id": 1, "size": 0.5}])
    define(lake, api, source={"incremental": {"field": "id", "param": "from", "add": 1}})
    lake.tarn("run", "items", "--slot", "2024-03-01")
    stored = {path: content for path, content in files(lake).items() if "state" not in path.parts}
    api.serve([{"id": 1, "size": 1}, {"id": 2, "size": 1}])
    for _ in range(2):
        shown = preview(lake, "items")
        assert (shown["row_count"], shown["columns"][1]["type"], sent(api, "from")[-1]) == (1, "double", "2")
    assert preview(lake, "items", "--slot", "2024-03-01")["row_count"] == 2
    assert {path: content for path, content in files(lake).items() if "state" not in path.parts} == stored


def test_it_keeps_to_the_budget_and_spends_it(lake, api):
    api.serve(records(1))
    define(lake, api)
    lake.configure({"limits": {api.host: {"budget": 1, "per": "1h"}}})
    lake.tarn("preview", "items")
    for command in ("preview", "run"):
        lake.tarn(command, "items", status=75)
    assert len(api.requests) == 1


def test_a_file_shows_each_stream_and_a_child_needs_no_run_of_its_parent(lake, api):
    api.handler = lambda request: records(1, 2, 3) if request.path == "/a" else [{"path": request.path}]
    child = {"http": {"url": api.url + "/a/{{ x.id }}", "for_each": {"stream": "a", "as": "x"}}}
    lake.pipeline(
        "p", {"source": {"http": {"url": api.url + "/a"}}, "streams": {"a": None, "b": {"source": child}}}
    )
    first, second = preview(lake, "p", "--pages", 2, "--rows", 2)
    assert (first["row_count"], first["rows"]) == (3, records(1, 2))
    assert second["rows"] == [{"path": "/a/1"}, {"path": "/a/2"}]


def test_files_and_queries(lake):
    for n in (1, 2):
        lake.write(f"in/{n}.csv", f"id\n{n}\n")
    lake.pipeline("a", {"source": {"files": "in", "copy": True}, "table": "db.a"})
    lake.pipeline(
        "b",
        {"source": {"sql": "SELECT sum(id) AS n FROM db.a"}, "table": {"name": "db.b", "mode": "overwrite"}},
    )
    assert preview(lake, "a")["rows"] == records(1)
    assert lake.json("run", "a")["rows"] == 2
    assert preview(lake, "a")["rows"] == []
    assert preview(lake, "b")["rows"] == [{"n": 3}]
    assert [table["name"] for table in lake.json("tables")] == ["db.a", "scraper.signals"]


def test_it_fails_as_the_run_would_and_shows_no_credential(lake, api):
    lake.env["KEY"] = "CANARY7f3a91"
    api.handler = lambda request: [{"id": "x", "echo": request.headers["Authorization"]}]
    define(lake, api, auth={"type": "bearer", "token": "${KEY}"})
    assert preview(lake, "items")["rows"][0]["echo"] == "Bearer ${KEY}"
    define(lake, api, auth={"type": "bearer", "token": "${KEY}"}, table={"columns": {"id": "long"}})
    assert "`id`" in lake.error("preview", "items")
