"""A scroll, whose place the server keeps and moves on even if its answer is lost."""

import json

import pytest
from crawling import assert_nothing_published, define, landed
from harness import Reply
from protocols import SLOT, Runs, loaded


class Elasticsearch:
    """Each scroll has one id for all its pages, and sees the documents that there were when it began."""

    def __init__(self, lake, api, **settings):
        self.api, self.count, self.scrolls, self.faults = api, 7, {}, {}
        api.handler = self.answer
        paging = {
            "type": "scroll",
            "url": f"{api.url}/_search/scroll",
            "param": "scroll_id",
            "path": "_scroll_id",
            "first_page_only": ["size", "query"],
        }
        request = {"params": {"scroll": "5m"}, "body": {"size": 2, "query": {"from": 0}}, "paginate": paging}
        request |= {"source": {"records": "hits.hits"}} | settings
        define(lake, api, path="/logs/_search", **request)

    def answer(self, request):
        body = json.loads(request.body)
        if request.query != {"scroll": "5m"}:
            return Reply({"error": "the scroll would not be kept alive"}, 400)
        if request.path == "/logs/_search":
            name = f"FGluY2x1ZGU{len(self.scrolls)}=="
            self.scrolls[name] = list(range(body["query"]["from"], self.count))
        elif (request.path, list(body)) == ("/_search/scroll", ["scroll_id"]):
            name = body["scroll_id"]
        else:
            return Reply({"error": {"type": "illegal_argument_exception"}}, 400)
        if self.scrolls[name] is None:
            return Reply({"error": {"type": "search_context_missing_exception"}}, 404)
        fault = self.faults.get(len(self.api.requests))
        if fault and fault.status == 429:
            return fault
        hits, self.scrolls[name] = self.scrolls[name][:2], self.scrolls[name][2:]
        return fault or {"_scroll_id": name, "timed_out": False, "hits": {"hits": [{"id": n} for n in hits]}}

    def at_request(self, number):
        return lambda request: len(self.api.requests) == number


def test_token_that_never_changes_is_followed_to_an_empty_page(lake, api):
    Elasticsearch(lake, api)
    lake.tarn("run", "items")
    assert [request.path for request in api.requests] == ["/logs/_search", *["/_search/scroll"] * 4]
    assert loaded(lake) == list(range(7))


@pytest.mark.parametrize(
    ("fault", "scrolls"),
    [
        (Reply(cut_after=-1), 2),
        (Reply(b'{"hits": {"hits": [{"id": 4}]}}', cut_after=9), 2),
        (Reply(status=502), 2),
        (Reply({"timed_out": True, "hits": {"hits": []}}), 2),
        (Reply(status=429, headers={"Retry-After": 0}), 1),
    ],
    ids=["no answer", "cut", "502", "timed out", "throttled"],
)
def test_lost_answer_starts_the_scroll_again(lake, api, fault, scrolls):
    server = Elasticsearch(lake, api)
    server.faults[3] = fault
    lake.tarn("run", "items")
    assert len(server.scrolls) == scrolls
    assert loaded(lake) == list(range(7))
    assert len(landed(lake)) == 5


def test_kills_start_the_scroll_again_and_leave_no_page_of_the_old(lake, api):
    server = Elasticsearch(lake, api)
    run = Runs(lake)
    run.killed(api, server.at_request(3), *SLOT)
    run.killed(api, server.at_request(5), *SLOT)
    server.count = 9
    run(*SLOT)
    assert len(server.scrolls) == 3
    assert loaded(lake) == list(range(9))
    assert len(landed(lake)) == 6
    lake.tarn("verify")


def test_scroll_that_had_ended_before_a_kill_is_not_repeated(lake, api):
    body = {"size": 2, "query": {"from": "{{ first }}"}}
    server = Elasticsearch(lake, api, body=body, for_each={"as": "first", "values": [5, 2]})
    run = Runs(lake)
    run.killed(api, server.at_request(4), *SLOT)
    run(*SLOT)
    assert len(server.scrolls) == 3
    assert loaded(lake) == [2, 3, 4, 5, 5, 6, 6]


def test_cursor_forgets_the_records_of_a_broken_scroll(lake, api):
    source = {"records": "hits.hits", "incremental": {"field": "id", "initial": 0, "order": "oldest_first"}}
    body = {"size": 2, "query": {"from": "{{ cursor }}"}}
    server = Elasticsearch(lake, api, body=body, source=source, table={"key": "id"})
    server.faults[3] = Reply(status=502)
    lake.tarn("run", "items")
    server.count = 10
    lake.tarn("run", "items")
    assert loaded(lake) == list(range(10))


def test_scroll_that_always_breaks_publishes_nothing(lake, api):
    server = Elasticsearch(lake, api)
    server.faults = dict.fromkeys([2, 4, 6], Reply(status=502))
    assert "gave up after 3 scrolls" in lake.error("run", "items")
    assert_nothing_published(lake)


def test_expired_scroll_fails_and_the_next_attempt_starts_another(lake, api):
    def answer(request):
        if len(api.requests) == 3:
            server.scrolls = dict.fromkeys(server.scrolls)
        return server.answer(request)

    server = Elasticsearch(lake, api)
    api.handler = answer
    assert "search_context_missing_exception" in lake.error("run", "items", *SLOT)
    lake.tarn("run", "items", *SLOT)
    assert loaded(lake) == list(range(7))


def test_token_that_never_changes_fails_a_cursor_and_names_the_scroll(lake, api):
    api.handler = lambda request: {"d": [{"id": len(api.requests)}], "next": "same"}
    define(lake, api, source={"records": "d"}, paginate={"type": "cursor", "param": "at", "path": "next"})
    assert "type: scroll" in lake.error("run", "items")
