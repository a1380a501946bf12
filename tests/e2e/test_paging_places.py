"""Paging that is told by headers, or by a count of pages."""

import json

import pytest
from crawling import assert_nothing_published, define, records, sent, serve_in_turn
from harness import Reply
from protocols import SLOT, Runs, at_page, loaded

TOKENS = [None, 'b+/= "1', "c&2", "d,3"]


@pytest.mark.parametrize(
    ("place", "end"), [("query", {}), ("header", {"x-next": ""}), ("body", {"x-next": "null"})]
)
def test_cursor_in_a_header_is_followed_across_a_kill(lake, api, place, end):
    def token(request):
        places = {"query": request.query, "header": request.headers, "body": json.loads(request.body)}
        return places[place].get("After")

    def answer(request):
        at = TOKENS.index(token(request))
        return Reply(records(at), headers={"x-next": TOKENS[at + 1]} if at < 3 else end)

    api.handler = answer
    paging = {"type": "cursor", "header": "X-Next", "param": "After", "in": place}
    define(lake, api, body={"size": 1}, paginate=paging)
    run = Runs(lake)
    run.killed(api, lambda request: token(request) == TOKENS[2], *SLOT)
    run(*SLOT)
    assert [token(request) for request in api.requests] == [*TOKENS[:3], *TOKENS[2:]]
    assert loaded(lake) == [0, 1, 2, 3]


@pytest.mark.parametrize("is_relative", [False, True])
def test_link_in_a_header_keeps_its_key_across_a_kill_and_never_stores_it(lake, api, is_relative):
    def answer(request):
        if request.query.get("api_key") != "CANARY-of-a-key":
            return Reply(status=401)
        page = int(request.query.get("page", 1))
        link = f"{'' if is_relative else api.url}/more?page={page + 1}&api_key=CANARY-of-a-key"
        return Reply(records(page), headers={"X-Next-Url": link} if page < 4 else {})

    api.handler = answer
    lake.env["KEY"] = "CANARY-of-a-key"
    define(lake, api, params={"api_key": "${KEY}"}, paginate={"type": "next_url", "header": "X-Next-Url"})
    run = Runs(lake)
    run.killed(api, at_page(3), *SLOT)
    run(*SLOT)
    assert sent(api, "page") == [None, "2", "3", "3", "4"]
    assert loaded(lake) == [1, 2, 3, 4]
    run.assert_no_secret()


def test_header_that_promises_more_and_names_nothing_fails(lake, api):
    api.serve(Reply(records(1), headers={"X-More": "true"}))
    paging = {"type": "cursor", "header": "X-Next", "param": "at", "has_more": {"header": "X-More"}}
    define(lake, api, paginate=paging)
    assert "names no next page" in lake.error("run", "items")
    assert_nothing_published(lake)


@pytest.mark.parametrize(
    ("place", "start", "concurrency"),
    [("meta.pages", 1, 1), ({"header": "X-WP-TotalPages"}, 1, 1), ("meta.pages", 0, 1), ("meta.pages", 1, 4)],
)
def test_no_page_past_the_count_is_asked_for_and_an_empty_one_ends_nothing(
    lake, api, place, start, concurrency
):
    def answer(request):
        number = int(request.query["page"]) - start
        if number not in range(5):
            return Reply({"code": "rest_post_invalid_page_number"}, 400)
        body = {"d": [] if number == 1 else records(number)}
        if isinstance(place, str):
            return body | {"meta": {"pages": 5}}
        return Reply(body, headers={"x-wp-totalpages": 5})

    api.handler = answer
    paging = {"type": "page", "start": start, "total_pages": place}
    define(lake, api, source={"records": "d"}, paginate=paging, concurrency=concurrency)
    run = Runs(lake)
    run.killed(api, at_page(start + 3), *SLOT)
    run(*SLOT)
    assert {int(page) - start for page in sent(api, "page")} == set(range(5))
    assert sent(api, "page").count(str(start)) == 1
    assert loaded(lake) == [0, 2, 3, 4]


@pytest.mark.parametrize(
    ("pages", "said"),
    [
        ([{"d": records(1), "pages": 3}, {"d": records(2), "pages": 2}], "fell from 3 to 2"),
        ([{"d": records(1)}], "correct paginate.total_pages"),
    ],
)
def test_count_that_falls_or_is_missing_fails(lake, api, pages, said):
    serve_in_turn(api, *pages)
    define(lake, api, source={"records": "d"}, paginate={"type": "page", "total_pages": "pages"})
    assert said in lake.error("run", "items")
    assert_nothing_published(lake)


def test_count_of_no_pages_is_an_empty_listing(lake, api):
    api.serve({"d": [], "pages": 0})
    define(lake, api, source={"records": "d"}, paginate={"type": "page", "total_pages": "pages"})
    lake.tarn("run", "items")
    assert sent(api, "page") == ["1"]


@pytest.mark.parametrize("place", ["query", "header"])
def test_filter_and_cursor_go_only_with_the_first_page_also_after_a_kill(lake, api, place):
    def answer(request):
        since = (request.query if place == "query" else request.headers).get("Since")
        at = request.headers["X-Page"]
        if {since, request.query.get("kind")} != ({None} if at else {"1", "x"}):
            return Reply({"message": "give either a filter or a position"}, 400)
        at = int(at or since)
        return Reply(records(at), headers={"X-Page": at + 1} if at < 4 else {})

    api.handler = answer
    paging = {"type": "cursor", "header": "X-Page", "param": "X-Page", "in": "header"}
    incremental = {"field": "id", "param": "Since", "in": place, "initial": 1, "add": 1}
    paging["first_page_only"] = ["kind", "Since"]
    define(lake, api, source={"incremental": incremental}, params={"kind": "x"}, paginate=paging)
    run = Runs(lake)
    run.killed(api, lambda request: request.headers["X-Page"] == "3", *SLOT)
    run(*SLOT)
    assert loaded(lake) == [1, 2, 3, 4]


def test_a_misspelled_header_does_not_pass_the_first_page_for_all(lake, api):
    api.serve(Reply([{"id": 1}], headers={"X-Next-Cursor": "b"}))
    define(lake, api, paginate={"type": "cursor", "param": "after", "header": "X-Next"})
    assert "header: X-Next-Cursor" in lake.error("run", "items")
    api.serve([{"id": 1}])
    assert "the first page has no `X-Next`" in lake.tarn("run", "items").stderr
