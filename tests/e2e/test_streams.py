"""Many pipelines from one file."""

import json

import pytest
from harness import Reply, wait_for

DAY = "2024-03-{:02}T00:00:00Z".format
NOWHERE = "http://127.0.0.1:9"


class Shop:
    """Lists under /NAME, changed since `since`; and an order's items under /orders/ID/items."""

    def __init__(self, lake, api):
        self.lake, self.api, self.down = lake, api, set()
        self.lists = {name: [{"id": 1, "at": 1}] for name in ("orders", "customers", "prices")}
        api.handler = self

    def __call__(self, request):
        parts = request.path.split("/")[1:]
        if request.headers["Authorization"] != "Bearer secret-key-1" or parts[0] in self.down:
            return Reply({"message": "no"}, 403)
        if len(parts) == 3:
            return [{"id": int(parts[1]) * 10, "at": 1}]
        return [one for one in self.lists[parts[0]] if one["at"] >= int(request.query.get("since", 0))]

    def define(self, streams, name="shop", **keys):
        http = {"url": self.api.url + "/{{ stream }}", "auth": {"type": "bearer", "token": "secret-key-1"}}
        source = {"http": http, "incremental": {"field": "at", "param": "since"}}
        table = {"name": "shop.{{ stream }}", "mode": "merge", "key": "id"}
        self.lake.pipeline(name, {"source": source, "table": table, "streams": streams, **keys})

    def items(self, **for_each):
        http = {"url": self.api.url + "/orders/{{ order.id }}/items"}
        http["for_each"] = {"stream": "orders", "as": "order", **for_each}
        return {"source": {"http": http, "incremental": None}, "table": {"mode": "append", "key": None}}

    def paths(self):
        """Of the requests since the last call."""
        paths = [request.path for request in self.api.requests]
        self.api.requests.clear()
        return paths

    def ids(self, stream):
        return sorted(row["id"] for row in self.lake.rows(f"shop.{stream}"))


@pytest.fixture
def shop(lake, api):
    return Shop(lake, api)


def test_a_file_runs_its_streams_after_their_inputs(lake, shop):
    shop.define({"items": shop.items(), "orders": None, "customers": {}})
    assert [run["pipeline"] for run in lake.json("run", "shop")] == [
        "shop.customers",
        "shop.orders",
        "shop.items",
    ]
    assert (shop.ids("customers"), shop.ids("orders"), shop.ids("items")) == ([1], [1], [10])
    shop.paths()
    assert lake.json("run", "shop.customers")["pipeline"] == "shop.customers"
    assert shop.paths() == ["/customers"]
    assert {run["pipeline"] for run in lake.json("runs", "shop")} == {
        "shop.customers",
        "shop.orders",
        "shop.items",
    }


def test_a_stream_that_fails_or_is_wrong_stops_only_what_depends_on_it(lake, shop):
    shop.define({"orders": None, "items": shop.items(), "prices": {"tabel": 1}, "customers": None})
    shop.down = {"orders"}
    error = lake.error("run", "shop")
    assert "shop.orders, shop.prices did not finish" in error
    assert "leaving out shop.items" in error
    assert "pipelines/shop.yaml:" in error
    assert "stream prices: unknown key `tabel`" in error
    assert shop.ids("customers") == [1]

    status = lake.tarn("status", "shop", status=1).stdout.splitlines()
    assert status[2].split() == ["shop", "2", "of", "4", "ok"]
    assert status[3].startswith("  shop.customers ")
    assert {
        one["file"] for one in json.loads(lake.tarn("status", "--json", status=1).stdout)["pipelines"]
    } == {"shop"}


def test_mappings_merge_and_the_rest_replaces(lake, api):
    api.handler = lambda request: [] if "page" in request.query else [{"id": 1}]
    lake.pipeline(
        "p",
        f"""
        source:
          http:
            url: {api.url}/{{{{stream}}}}
            params: {{keep: 1, list: [1, 2], gone: 1, name: "{{{{ stream }}}}"}}
            paginate: {{type: page, start: 5}}
        table: "db.{{{{ stream }}}}"
        streams:
          Account:
            source: {{http: {{params: {{list: [3], gone: null}}, paginate: {{type: link_header}}}}}}
            table: {{mode: overwrite}}
          total:
            source: {{sql: "SELECT count(*) AS n FROM db.account"}}
            table: {{mode: overwrite}}
          unused: false
        """,
    )
    lake.tarn("run", "p")
    assert [request.target for request in api.requests] == ["/Account?keep=1&list=3&name=Account"]
    assert lake.rows("db.total") == [{"n": 1}]


def test_streams_that_are_added_later_catch_up_alone(lake, shop):
    shop.define(["orders"])
    for n in (2, 3, 4):
        shop.lists["orders"].append({"id": n, "at": n * 10})
        lake.tarn("run", "shop")
    shop.paths()

    shop.define({"orders": None, "customers": None, "items": shop.items()})
    lake.tarn("run", "shop.customers", "shop.items")
    assert sorted(shop.paths()) == ["/customers", *(f"/orders/{n}/items" for n in (1, 2, 3, 4))]
    assert shop.ids("items") == [10, 20, 30, 40]
    lake.tarn("status")

    shop.lists["orders"] = [{"id": 5, "at": 50}]
    lake.tarn("run", "shop")
    assert shop.ids("items") == [10, 20, 30, 40, 50]
    lake.tarn("replay", "shop")
    assert shop.ids("items") == [10, 20, 30, 40, 50]


def test_a_child_with_no_schedule_misses_none_of_its_parents_crawls(lake, shop):
    shop.define({"orders": None, "items": shop.items()})
    for n, name in enumerate(["shop", "shop.orders", "shop.orders", "shop", "shop.orders", "shop"], 1):
        shop.lists["orders"] = [{"id": n, "at": n}]
        lake.tarn("run", name)
    assert shop.ids("items") == [10, 20, 30, 40, 50, 60]


@pytest.mark.parametrize("flags", [[], ["--recrawl"]])
def test_a_late_child_that_is_first_run_too_early_still_catches_up(lake, shop, flags):
    shop.define(["orders"], schedule="@daily")
    for day in (1, 2):
        shop.lists["orders"] = [{"id": day, "at": day}]
        lake.tarn("run", "shop", "--slot", DAY(day))
    shop.define({"orders": None, "items": shop.items()}, schedule="@daily")
    assert "first run `tarn run shop.orders" in lake.error("run", "shop.items", "--slot", DAY(3))
    shop.lists["orders"] = [{"id": 3, "at": 3}]
    lake.tarn("run", "shop", "--slot", DAY(3), *flags)
    assert shop.ids("items") == [10, 20, 30]


def test_a_child_lacks_only_the_slots_that_its_parent_has_crawled(lake, shop):
    shop.define({"orders": None, "items": shop.items()}, schedule="@daily")
    for day, name in {1: "shop", 3: "shop.orders", 5: "shop.orders", 7: "shop"}.items():
        shop.lists["orders"] = [{"id": day, "at": day}]
        lake.tarn("run", name, "--slot", DAY(day))
    week = ("shop.items", "--from", DAY(1), "--to", DAY(8))
    assert len(lake.json("backfill", *week, "--dry-run")) == 2
    lake.tarn("backfill", *week)
    assert shop.ids("items") == [10, 30, 50, 70]


@pytest.mark.parametrize(
    "timing", [{"schedule": "@weekly"}, {"schedule": "0 0 * * 1-5"}, {"timezone": "Asia/Tokyo"}]
)
def test_a_child_may_not_leave_out_crawls_of_its_parent(lake, shop, timing):
    shop.define({"orders": None, "items": shop.items() | timing}, schedule="@daily")
    assert 'give it the same schedule, "@daily" in UTC' in lake.error("run", "shop.items", status=2)
    shop.define({"orders": None, "items": shop.items() | {"schedule": "0 0 * * *"}}, schedule="@daily")
    lake.tarn("run", "shop")
    assert shop.ids("items") == [10]


def test_a_child_of_a_whole_list_may_run_less_often(lake, shop):
    orders = {"source": {"incremental": None}}
    shop.define({"orders": orders, "items": shop.items() | {"schedule": "@weekly"}}, schedule="@daily")
    lake.tarn("validate")


def test_a_late_childs_window_follows_its_parents_recrawl_and_outlives_the_state(lake, shop):
    shop.define(["orders"], schedule="@daily")
    for day in (1, 2, 3):
        shop.lists["orders"] = [{"id": day, "at": day}]
        lake.tarn("run", "shop", "--slot", DAY(day))
    shop.define({"orders": None, "items": shop.items()}, schedule="@daily")
    lake.tarn("run", "shop.items", "--slot", DAY(3))
    assert lake.json("backfill", "shop.items", "--from", DAY(1), "--to", DAY(4), "--dry-run") == []

    shop.lists["orders"] = [{"id": 7, "at": 2}]
    lake.tarn("run", "shop.orders", "--slot", DAY(2), "--recrawl")
    lake.tarn("run", "shop.items", "--stale")
    assert shop.ids("items") == [10, 30, 70]

    for file in (lake.folder / "state").iterdir():
        file.unlink()
    lake.tarn("recover")
    lake.tarn("run", "shop.items", "--slot", DAY(2))
    assert shop.ids("items") == [10, 30, 70]


@pytest.mark.parametrize(
    ("where", "wanted"),
    [
        ("total > 9.5", [2, 3]),
        ("order.user.name = 'it''s'", [1]),
        ("list_contains(tags, 'a') OR len(tags) = 0", [1, 3]),
        ("user IS NOT NULL AND NOT open", [2]),
        ("code = '7'", [1, 2]),
    ],
)
def test_where_chooses_the_items(lake, shop, where, wanted):
    shop.lists["orders"] = [
        {"id": 1, "at": 1, "total": 9, "user": {"name": "it's"}, "tags": ["a"], "open": True, "code": 7},
        {"id": 2, "at": 1, "total": 10, "user": {"name": "');--"}, "tags": ["b"], "open": False, "code": "7"},
        {"id": 3, "at": 1, "total": 10.5, "tags": [], "open": False, "code": "x"},
    ]
    shop.define({"orders": None, "items": shop.items(where=where.replace("order.", '"order".'))})
    lake.tarn("run", "shop")
    assert shop.ids("items") == [n * 10 for n in wanted]


def test_where_with_a_name_that_no_item_has_says_so(lake, shop):
    shop.define({"orders": None, "items": shop.items(where="totl > 1")})
    assert "`totl`, which no item has" in lake.tarn("run", "shop").stderr


def test_commands_take_the_whole_file(lake, shop):
    shop.define({"orders": None, "customers": None, "items": shop.items()})
    lake.tarn("run", "shop")
    assert [one["table"] for one in lake.json("replay", "shop")] == [
        "shop.customers",
        "shop.orders",
        "shop.items",
    ]
    assert [one["pipeline"] for one in lake.json("validate", "shop")] == [
        "shop.orders",
        "shop.customers",
        "shop.items",
    ]

    lake.tarn("pause", "shop")
    lake.tarn("resume", "shop.customers")
    shop.paths()
    lake.tarn("run", "shop")
    assert shop.paths() == ["/customers"]
    lake.tarn("resume", "shop")

    shop.lists["orders"] = [{"id": 2, "at": 0}]
    lake.tarn("reset", "shop", "--yes")
    lake.tarn("run", "shop")
    assert (shop.ids("orders"), shop.ids("items")) == ([2], [20])
    lake.tarn("drop", "--pipeline", "shop", "--yes")
    assert lake.raw() == []


def test_renames_keep_each_streams_cursor(lake, shop):
    def goes_on(name):
        shop.api.requests.clear()
        lake.tarn("run", name)
        assert {request.query.get("since") for request in shop.api.requests} == {"1"}
        assert "no file" not in lake.tarn("status").stdout

    shop.define(["orders", "customers"])
    lake.tarn("run", "shop")
    lake.tarn("rename", "shop", "store")
    goes_on("store")

    (lake.folder / "pipelines/store.yaml").rename(lake.folder / "pipelines/mall.yaml")
    assert "tarn rename store.orders mall.orders" in lake.error("run", "mall")
    lake.tarn("rename", "store", "mall")
    goes_on("mall")

    assert "first rename the stream there" in lake.error("rename", "mall.orders", "other.orders", status=2)
    shop.define(["customers"], "mall")
    shop.define(["orders"], "other")
    lake.tarn("rename", "mall.orders", "other.orders")
    goes_on("other")


def test_streams_that_are_paused_or_left_out_follow_their_file(lake, shop):
    shop.define(["orders", "customers", "prices"])
    lake.tarn("pause", "shop.prices")
    lake.tarn("run", "shop")
    shop.define({"orders": None, "customers": False, "prices": None})
    lake.tarn("rename", "shop", "store")
    assert [run["pipeline"] for run in lake.json("run", "store")] == ["store.orders"]

    (lake.folder / "pipelines/store.yaml").unlink()
    assert {run["pipeline"] for run in lake.json("runs", "store")} == {"store.orders", "store.customers"}
    lake.tarn("drop", "--pipeline", "store", "--yes")
    assert lake.raw() == []


def test_a_plain_file_becomes_a_stream_of_itself(lake, shop):
    shop.define(["orders"])
    file = lake.folder / "pipelines/shop.yaml"
    with_streams = file.read_text()
    file.write_text(with_streams.replace("{{ stream }}", "orders").split("streams:")[0])
    lake.tarn("run", "shop")
    file.write_text(with_streams)
    assert "tarn rename shop shop.orders" in lake.error("run", "shop", status=2)
    lake.tarn("rename", "shop", "shop.orders")
    lake.tarn("run", "shop")
    assert shop.api.requests[-1].query == {"since": "1"}


def test_a_file_that_cannot_be_parsed_does_not_retire_its_streams(lake, shop):
    shop.define(["orders"])
    lake.tarn("run", "shop")
    lake.pipeline("shop", "streams: [orders\n")
    assert "not valid YAML" in lake.error("run", "shop.orders", status=2)
    result = lake.tarn("status", status=1)
    assert "shop is broken" in result.stderr
    assert "no file" not in result.stdout


def test_the_server_runs_the_streams_and_notices_a_new_one(lake, shop):
    def tables():
        return {table["name"] for table in lake.json("tables")}

    shop.define({"orders": None, "items": shop.items()}, schedule="@daily")
    with lake.serve():
        wait_for(lambda: "shop.items" in tables())
        shop.define({"orders": None, "items": shop.items(), "prices": None}, schedule="@daily")
        wait_for(lambda: "shop.prices" in tables())
    assert shop.paths() == ["/orders", "/orders/1/items", "/prices"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"streams": {}}, "at least one stream"),
        ({"streams": None}, "at least one stream"),
        ({"streams": ["a/b"]}, "a `url` of its own"),
        ({"streams": [{"a": {}}]}, "with no dash"),
        ({"streams": {"a": "b"}}, "the stream's own keys"),
        ({"streams": {"a": {"streams": ["b"]}}}, "no streams of its own"),
        ({"streams": ["b"]}, "would both be the pipeline p.b"),
        ({"streams": ["a", "c"], "table": {"name": "t", "mode": "overwrite"}}, "every stream would go"),
        ({}, "only in a file with `streams`"),
        (
            {
                "streams": {
                    "a": None,
                    "c": {
                        "source": {
                            "http": {"url": NOWHERE + "/{{ x }}", "for_each": {"pipeline": "a", "as": "x"}}
                        }
                    },
                }
            },
            "write `stream: a`",
        ),
    ],
)
def test_mistakes(lake, keys, message):
    lake.pipeline("p", {"source": {"http": {"url": NOWHERE + "/{{ stream }}"}}, **keys})
    lake.pipeline("p.b", {"source": {"rows": []}})
    assert message in lake.error("validate", status=2)


def test_a_stream_that_is_not_there(lake, shop):
    shop.define(["orders"])
    assert "has no stream `order` (did you mean `orders`?)" in lake.error("run", "shop.order", status=2)


def test_a_backup_has_no_credential_of_a_stream(lake, shop, tmp_path):
    own = {
        "source": {"http": {"headers": {"X-Api-Key": "Key ${KEY:-fallback-7f3a91}${MORE:-}"}}},
        "table": {"key": "id"},
    }
    shop.define({"orders": own})
    lake.tarn("run", "shop")
    lake.tarn("backup", tmp_path / "copy")
    restored = type(lake)(tmp_path / "restored")
    (restored.folder / "pipelines").rmdir()
    restored.tarn("restore", tmp_path / "copy")
    text = (restored.folder / "pipelines/shop.yaml").read_text()
    assert "secret-key-1" not in text
    assert "7f3a91" not in text
    assert "key: id" in text
    assert "Key ${KEY}${MORE}" in text
