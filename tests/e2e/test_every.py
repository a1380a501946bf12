"""`@every` schedules, on an API with a cursor. tests/stack has those of databases."""

import json
import time
from datetime import datetime, timedelta

import pytest
from harness import Api, Reply, wait_for

# No slot of it ends while a test runs.
RARELY = "@every 1000w"
BY_SLOT = {
    "http": {"url": "http://127.0.0.1:1/{{ slot.end }}"},
    "incremental": {"field": "id", "param": "from", "add": 1},
}
PIPELINES = "/api/tarn/v1/pipelines"


class Events:
    """The API's records, of which it gives those from the cursor on."""

    def __init__(self, lake, api):
        self.lake, self.api, self.rows, self.is_down = lake, api, [{"id": 1}], False
        api.handler = self.answer
        lake.configure({"scheduler": {"upkeep": "off"}})

    def answer(self, request):
        if self.is_down:
            return Reply(status=500)
        if request.path.startswith("/details/"):
            return [{"id": int(request.path.removeprefix("/details/"))}]
        return [row for row in self.rows if row["id"] >= int(request.query.get("from", 0))]

    def add(self, **values):
        self.rows.append({"id": len(self.rows) + 1, **values})

    def define(self, schedule, **keys):
        http = {"url": f"{self.api.url}/events", "retry": {"attempts": 1}}
        source = {"http": http, "incremental": {"field": "id", "param": "from", "add": 1}}
        self.lake.pipeline("events", {"schedule": schedule, "source": source, "table": "api.events"} | keys)

    def define_child(self, schedule):
        http = {
            "url": self.api.url + "/details/{{ one.id }}",
            "for_each": {"pipeline": "events", "as": "one"},
        }
        self.lake.pipeline(
            "details", {"schedule": schedule, "source": {"http": http}, "table": "api.details"}
        )


@pytest.fixture
def events(lake, api):
    return Events(lake, api)


@pytest.fixture
def alerts(lake, events):
    with Api() as receiver:
        receiver.serve({})
        lake.configure({"alerts": {"webhook": receiver.url}})
        yield lambda: [json.loads(request.body)["event"] for request in receiver.requests]


def ids(lake, table="api.events"):
    return sorted(row["id"] for row in lake.rows(table))


def report(server, name="events"):
    return server.call("GET", f"{PIPELINES}/{name}")


def status(lake, exit_status=0):
    return json.loads(lake.tarn("status", "events", "--json", status=exit_status).stdout)["pipelines"][0]


@pytest.mark.parametrize(
    ("schedule", "keys", "message"),
    [
        ("@every", {}, "a duration after @every"),
        ("@every 500ms", {}, "at least 1s"),
        ("@every 1.5s", {}, "whole number of seconds"),
        ("@every 5s", {"timezone": "Europe/Oslo"}, "the same in all time zones"),
        ("@every 5s", {"catchup": True}, "brings all that was missed"),
        ("@every 5s", {"sla": "5s"}, "longer than 5s"),
        ("@every 5s", {"source": {"rows": [{"id": 1}]}}, "goes on from its last run"),
        ("@every 5s", {"source": BY_SLOT}, "passes over slots"),
    ],
)
def test_what_cannot_go_with_it_is_refused(lake, events, schedule, keys, message):
    events.define(schedule, **keys)
    error = lake.error("validate", status=2)
    assert message in error
    assert "events.yaml:" in error


def test_it_has_no_gaps_to_fill_or_skip(lake, events):
    events.define("@every 1s", start="2020-01-01")
    lake.tarn("run", "events")
    for command in (["backfill"], ["backfill", "--recrawl"], ["skip"]):
        assert "@every" in lake.error(
            *command, "events", "--from", "2020-01-01", "--to", "2021-01-01", status=2
        )
    found = status(lake)
    assert (found["verdict"], found["gap_slots"], found["sla"]) == ("ok", 0, "15m3s")


def test_each_manual_run_goes_on_to_the_present(lake, events):
    events.define(RARELY)
    first = lake.json("run", "events")["slot"]
    events.add()
    second = lake.json("run", "events")["slot"]
    assert datetime.fromisoformat(second) - datetime.fromisoformat(first) == timedelta(milliseconds=1)
    assert ids(lake) == [1, 2]
    assert not lake.json("run", "events", "--slot", second)["crawled"]

    events.add()
    lake.tarn("run", "events", "--stage", "crawl")
    assert status(lake, 1)["verdict"] == "incomplete"
    lake.tarn("run", "events")
    assert ids(lake) == [1, 2, 3]
    assert status(lake)["verdict"] == "ok"


def test_its_sla_bounds_its_lag_with_no_server(lake, events):
    events.define("@every 1s", sla="2s")
    lake.tarn("run", "events")
    time.sleep(2.1)
    late = status(lake, 1)
    assert (late["verdict"], late["problems"][0]["command"]) == ("late", "tarn run events")
    assert late["lag_seconds"] >= 2
    assert "lag" in lake.tarn("status", status=1).stdout.splitlines()[0].lower()
    lake.tarn("pause", "events")
    assert status(lake, 1)["verdict"] == "incomplete"
    events.define("@every 1s")
    assert status(lake)["verdict"] == "ok"


def test_the_server_follows_the_source_and_logs_only_news(lake, api, events, alerts):
    events.define("@every 1s")
    with lake.serve() as server:
        wait_for(lambda: len(api.requests) >= 3)
        events.add()
        wait_for(lambda: server.log().count("1 row") == 2)
        assert len(server.log().splitlines()) == 2
        assert (
            'tarn_pipeline_lag_seconds{pipeline="events"}' in server.request("GET", "/metrics").body.decode()
        )

        events.is_down = True
        before = len(api.requests)
        wait_for(lambda: len(api.requests) >= before + 3)
        failing = report(server)
        assert (failing["verdict"], failing["gap_slots"]) == ("failing", 0)
        assert [problem["command"] for problem in failing["problems"]] == ["tarn run events"]
        assert failing["waiting_count"] <= 1

        events.add()
        events.is_down = False
        wait_for(lambda: "recovered" in alerts())
        wait_for(lambda: report(server)["table_rows"] == 3)
    assert ids(lake) == [1, 2, 3]
    assert alerts() == ["failing", "recovered"]


def test_crawls_go_on_while_a_load_fails(lake, events):
    events.define(
        "@every 1s",
        checks=[{"not_null": "name"}],
        table={"name": "api.events", "columns": {"id": "long", "name": "string"}},
    )
    with lake.serve() as server:
        wait_for(lambda: report(server)["verdict"] == "failing")
        events.add(name="second")
        wait_for(lambda: any(request.query.get("from") == "3" for request in events.api.requests))
        events.define("@every 1s", table={"name": "api.events", "columns": {"id": "long", "name": "string"}})
        wait_for(lambda: report(server)["verdict"] == "ok")
    assert ids(lake) == [1, 2]


def test_a_run_by_hand_clears_the_servers_failure(lake, events):
    events.define(RARELY)
    events.is_down = True
    with lake.serve() as server:
        wait_for(lambda: "trying again" in server.log())
    assert status(lake, 1)["verdict"] == "failing"
    events.is_down = False
    lake.tarn("run", "events")
    assert status(lake)["verdict"] == "ok"


def test_the_console_can_ask_for_a_run_twice_in_a_period(lake, events):
    events.define(RARELY)
    with lake.serve() as server:
        for rows in (1, 2):
            wait_for(lambda rows=rows: report(server)["table_rows"] == rows and report(server)["ok"])
            events.add()
            server.call("POST", f"{PIPELINES}/events/run", {}, status=202)
        wait_for(lambda: report(server)["table_rows"] == 3)
    assert ids(lake) == [1, 2, 3]


def test_a_child_takes_every_item_once(lake, events):
    events.define(RARELY)
    events.define_child("* * * * *")
    assert "needs an @every schedule too" in lake.error("validate", status=2)
    events.define_child("@every 1s")
    for _ in range(2):
        lake.tarn("run", "events")
        events.add()
    lake.tarn("run", "events", "--downstream")
    assert ids(lake, "api.details") == [1, 2, 3]

    events.define("@every 1s")
    with lake.serve() as server:
        for rows in (4, 5):
            events.add()
            wait_for(lambda rows=rows: report(server, "details")["table_rows"] == rows)
        assert report(server, "details")["verdict"] == "ok"
    assert ids(lake, "api.details") == [1, 2, 3, 4, 5]

    events.define("* * * * *")
    assert "only if `events` has it too" in lake.error("validate", status=2)


def test_a_transform_waits_until_its_input_has_passed_its_slot(lake, events):
    events.define("@every 1s", paused=True)
    query = "SELECT count(*) AS n FROM api.events"
    table = {"name": "api.total", "mode": "overwrite"}
    lake.pipeline("total", {"schedule": "@yearly", "source": {"sql": query}, "table": table})
    with lake.serve() as server:
        wait_for(
            lambda: any("which is paused" in job["reason"] for job in report(server, "total")["waiting"])
        )
        lake.tarn("resume", "events")
        wait_for(lambda: report(server, "total")["table_rows"] == 1)
        events.add()
        wait_for(lambda: lake.rows("api.total") == [{"n": 2}])
