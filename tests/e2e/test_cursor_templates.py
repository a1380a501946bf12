"""`{{ cursor }}` anywhere in a request, and records that have no cursor."""

import json
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs

import pytest
from crawling import PAGED, assert_nothing_published, define, sent
from harness import Reply
from protocols import SLOT, Runs, at_page, loaded

START = datetime(2024, 3, 1, 10, 20, 30, 500_000, tzinfo=UTC)
KEYED = {"key": "id"}


def event(number):
    """Five hours after the one before it."""
    return {"id": number, "at": (START + timedelta(hours=5 * number)).strftime("%FT%T.500Z")}


def test_cursor_in_a_graphql_string_stays_the_same_across_a_kill(lake, api):
    def answer(request):
        body = json.loads(request.body)
        found = re.fullmatch(r'query\(\$after: String\) \{ events\(filter: "at >= (\S+)"\) \}', body["query"])
        if not found:
            return {"errors": [{"message": "Syntax error"}]}
        asked.append(since := datetime.fromisoformat(found[1]))
        nodes = [e for e in map(event, range(count)) if datetime.fromisoformat(e["at"]) >= since]
        first = int(body["variables"].get("after", 0))
        info = {"endCursor": str(first + 2), "hasNextPage": first + 2 < len(nodes)}
        return {"data": {"nodes": nodes[first : first + 2], "pageInfo": info}}

    api.handler, asked, count = answer, [], 3
    query = 'query($after: String) { events(filter: "at >= {{ cursor }}") }'
    paging = {"type": "cursor", "param": "variables.after", "path": "data.pageInfo.endCursor"}
    paging["has_more"] = "data.pageInfo.hasNextPage"
    source = {"records": "data.nodes", "incremental": {"field": "at", "initial": "2024-01-01T00:00:00Z"}}
    define(lake, api, body={"query": query, "variables": {}}, paginate=paging, source=source, table=KEYED)
    run = Runs(lake)
    run()
    count = 8
    run.killed(api, lambda request: len(asked) == 3)
    run()
    assert asked == [datetime(2024, 1, 1, tzinfo=UTC)] * 2 + [START + timedelta(hours=10)] * 4
    assert loaded(lake) == list(range(8))


def test_search_by_day_brings_records_again_and_they_load_once(lake, api):
    def answer(request):
        day = re.fullmatch(r"is:open updated:>=(\d{4}-\d\d-\d\d)", request.query["q"])[1]
        found = [e for e in map(event, range(count)) if e["at"] >= day]
        return found[(int(request.query["page"]) - 1) * 2 :][:2]

    api.handler, count = answer, 6
    source = {"incremental": {"field": "at", "initial": "2024-02-01"}}
    search = {"q": "is:open updated:>={{ cursor | date }}"}
    define(lake, api, params=search, paginate=PAGED, source=source, table=KEYED)
    run = Runs(lake)
    run()
    count = 9
    run.killed(api, at_page(2))
    run()
    assert [query[-10:] for query in dict.fromkeys(sent(api, "q"))] == ["2024-02-01", "2024-03-02"]
    assert loaded(lake) == list(range(9))


@pytest.mark.parametrize(
    ("value", "settings", "expected"),
    [
        (
            "2024-03-01T12:20:30.5+02:00",
            {},
            {
                "cursor": "2024-03-01T10:20:30.500Z",
                "cursor | s": 1709288430,
                "cursor | ms": 1709288430500,
                "cursor | us": 1709288430500000,
                "cursor - 1d | date": "2024-02-29",
                "cursor | format('%d/%m/%Y %H:%M')": "01/03/2024 10:20",
            },
        ),
        (
            1709288430000,
            {"unit": "ms"},
            {
                "cursor": 1709288430000,
                "cursor | text": "1709288430000",
                "cursor - 1m | s": 1709288370,
                "cursor | iso": "2024-03-01T10:20:30Z",
            },
        ),
        ("01/03/2024", {"format": "%d/%m/%Y"}, {"cursor": "01/03/2024", "cursor | date": "2024-03-01"}),
    ],
)
def test_cursor_is_sent_in_other_units_and_is_null_at_first(lake, api, value, settings, expected):
    api.serve([{"id": 1, "at": value}])
    body = {text: f"{{{{ {text} }}}}" for text in expected}
    define(lake, api, body=body, source={"incremental": {"field": "at", **settings}}, table=KEYED)
    for _ in range(2):
        lake.tarn("run", "items")
    assert [json.loads(request.body) for request in api.requests] == [dict.fromkeys(expected), expected]


def test_first_run_with_no_initial_leaves_out_the_parameter_header_and_form_field(lake, api):
    api.serve([event(0)])
    headers = {"X-Since": "{{ cursor | s }}", "Content-Type": "application/x-www-form-urlencoded"}
    request = {"params": {"since": "{{ cursor }}"}, "body": {"day": "{{ cursor | date }}", "n": 1}}
    define(lake, api, headers=headers, source={"incremental": {"field": "at"}}, table=KEYED, **request)
    for _ in range(2):
        lake.tarn("run", "items")
    assert [(r.query, r.headers["X-Since"], parse_qs(r.body.decode(), True)) for r in api.requests] == [
        ({}, None, {"n": ["1"]}),
        ({"since": event(0)["at"]}, "1709288430", {"day": ["2024-03-01"], "n": ["1"]}),
    ]


@pytest.mark.parametrize(
    ("settings", "incremental", "said"),
    [
        ({"params": {"q": "at>{{ cursor }}"}}, {"field": "at"}, "initial"),
        ({"path": "/since/{{ cursor }}"}, {"field": "at"}, "initial"),
        ({"url": "http://{{ cursor }}/"}, {"field": "at", "initial": "a"}, "host"),
        ({"params": {"q": "{{ cursor | hours }}"}}, {"field": "at"}, "not a filter"),
        ({"params": {"q": "{{ cursor }}"}}, None, "cursor"),
    ],
)
def test_cursor_that_cannot_be_sent_is_refused(lake, api, settings, incremental, said):
    define(lake, api, source=incremental and {"incremental": incremental}, table=KEYED, **settings)
    assert said in lake.error("run", "items", status=2)
    assert api.requests == []


@pytest.mark.parametrize(
    ("value", "template", "said"),
    [('a"OR"b', 'name > "{{ cursor }}"', "quote"), (17, "{{ cursor | date }}", "incremental.unit")],
)
def test_value_that_would_change_the_query_or_is_no_time_is_not_sent(lake, api, value, template, said):
    api.serve([{"id": 1, "at": value}])
    incremental = {"field": "at"} | ({"initial": "a"} if said == "quote" else {})
    define(lake, api, params={"q": template}, source={"incremental": incremental}, table=KEYED)
    lake.tarn("run", "items")
    assert said in lake.error("run", "items")
    assert len(api.requests) == 1


class Drafts:
    """Lists the records from `since` on, and always those that have no time. One on each page."""

    def __init__(self, lake, api, table, **settings):
        self.records = [event(1), {"id": 2, "at": None}, {"id": 3}, event(4)]
        api.handler = self.answer
        source = {"incremental": {"field": "at", "param": "since", **settings}}
        define(lake, api, paginate=PAGED, source=source, table=table)

    def answer(self, request):
        found = [r for r in self.records if (r.get("at") or "9") >= request.query.get("since", "")]
        return Reply(found[int(request.query["page"]) - 1 :][:1])


@pytest.mark.parametrize("mode", ["append", "merge"])
def test_records_with_no_cursor_load_once_across_a_kill_and_recrawls(lake, api, mode):
    server = Drafts(lake, api, KEYED | {"mode": mode})
    later = ("--slot", "2020-01-02T00:00:00Z")
    run = Runs(lake)
    run.killed(api, at_page(4), *SLOT)
    run(*SLOT)
    assert loaded(lake) == [1, 2, 3, 4]

    server.records += [{"id": 5, "at": None}, event(6)]
    api.requests.clear()
    run(*later)
    assert set(sent(api, "since")) == {event(4)["at"]}
    for slot in (later, SLOT):
        run(*slot, "--recrawl")
        assert loaded(lake) == [1, 2, 3, 4, 5, 6]


def test_merge_follows_a_record_that_has_no_cursor_until_it_gets_one(lake, api):
    server = Drafts(lake, api, KEYED | {"mode": "merge", "order_by": "at"})
    for change in ({"text": "a"}, {"text": "b"}, event(9) | {"id": 2, "text": "c"}):
        server.records[1] |= change
        lake.tarn("run", "items")
        assert [row["text"] for row in lake.rows("api.items") if row["id"] == 2] == [change["text"]]


def test_records_with_no_cursor_can_be_left_out(lake, api):
    Drafts(lake, api, KEYED, nulls="skip")
    lake.tarn("run", "items")
    assert loaded(lake) == [1, 4]


@pytest.mark.parametrize(
    ("table", "settings", "said"),
    [
        (KEYED, {"nulls": "fail"}, "nulls is `fail`"),
        ({}, {"add": "1ms"}, "set table.key"),
        (KEYED, {"field": "typo"}, "correct incremental.field"),
    ],
)
def test_record_with_no_cursor_fails_where_it_cannot_load(lake, api, table, settings, said):
    Drafts(lake, api, table, **settings)
    assert said in lake.error("run", "items")
    assert_nothing_published(lake)
