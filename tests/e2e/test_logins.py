"""`auth: {type: login}`: a request that returns a token or a cookie."""

import json
import time
from http.cookies import SimpleCookie
from urllib.parse import parse_qsl

import pytest
from crawling import PAGED, assert_nothing_published, define, run_together, sent
from harness import Api, Reply
from protocols import SLOT, Runs, at_page, four_pages, loaded

PASSWORD = 'CANARY p&ss"word'
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
TO_LOGIN = Reply(status=302, headers={"Location": "/login?next=/items"})


class Site:
    """Only the latest session is good. Its pages repeat the session, as a careless API's do."""

    def __init__(self, lake, api):
        self.logins, self.session, self.ends_at_page = 0, None, None
        self.refusal = Reply({"message": "no session"}, 401)
        self.grant = lambda session: {"session": {"token": session}}
        self.shown = lambda request: request.headers.get("Authorization", "").removeprefix("Bearer ")
        self.auth = {
            "type": "login",
            "url": f"{api.url}/login",
            "body": {"user": "me", "password": "${SHOP_PASSWORD}"},
            "token": "session.token",
        }
        lake.env["SHOP_PASSWORD"] = PASSWORD
        api.handler = self.answer

    def with_cookie(self, attributes="; Path=/; HttpOnly"):
        del self.auth["token"]
        self.auth["headers"] = FORM
        self.grant = lambda session: Reply(
            status=303,
            headers={
                "Location": "/home",
                "Set-Cookie": f"sid={session}{attributes}",
                "set-cookie": "lang=en",
            },
        )
        self.shown = lambda request: (
            (jar := SimpleCookie(request.headers["Cookie"])).keys() == {"sid", "lang"} and jar["sid"].value
        )
        return self

    def answer(self, request):
        if request.path == "/login":
            is_form = request.headers["Content-Type"] == FORM["Content-Type"]
            given = dict(parse_qsl(request.body.decode())) if is_form else json.loads(request.body)
            if (request.method, given) != ("POST", {"user": "me", "password": PASSWORD}):
                return Reply({"message": "wrong password", "given": given}, 401)
            self.logins += 1
            self.session = f"CANARY-session-{self.logins}"
            return self.grant(self.session)
        if request.query["page"] == self.ends_at_page:
            self.session = self.ends_at_page = None
        if self.shown(request) != self.session:
            return self.refusal
        return [record | {"by": self.session} for record in four_pages(request)]


@pytest.fixture
def site(lake, api):
    return Site(lake, api)


def crawl_with_a_kill(lake, api, site):
    define(lake, api, auth=site.auth, paginate=PAGED)
    run = Runs(lake)
    run.killed(api, at_page(2), *SLOT)
    run(*SLOT)
    assert loaded(lake) == [1, 2, 3, 4]
    run.assert_no_secret()


@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ({}, lambda request: request.headers["Authorization"].removeprefix("Bearer ")),
        ({"prefix": "Token"}, lambda request: request.headers["Authorization"].removeprefix("Token ")),
        ({"header": "X-Session"}, lambda request: request.headers["X-Session"]),
        ({"param": "s"}, lambda request: request.query["s"]),
        ({"header": "Cookie", "prefix": "s="}, lambda request: request.headers["Cookie"].removeprefix("s=")),
    ],
    ids=["bearer", "prefix", "header", "param", "cookie"],
)
def test_token_goes_where_it_is_told_and_outlasts_a_kill(lake, api, site, settings, shown):
    site.auth |= settings
    site.shown = shown
    crawl_with_a_kill(lake, api, site)
    assert site.logins == 1


def test_token_in_a_header_is_renewed_after_a_401(lake, api, site):
    site.auth["token"] = {"header": "X-Subject-Token"}
    site.grant = lambda session: Reply(status=201, headers={"x-subject-token": session})
    site.ends_at_page = "3"
    crawl_with_a_kill(lake, api, site)
    assert sent(api, "page") == [None, "1", "2", "2", "3", None, "3", "4", "5"]


@pytest.mark.parametrize(
    ("refusal", "settings"),
    [
        (Reply(status=401), {}),
        (Reply(status=403), {}),
        (TO_LOGIN, {}),
        (Reply(status=440), {"renew_on": 440}),
    ],
    ids=["401", "403", "redirect", "440"],
)
def test_cookie_outlasts_a_kill_and_is_renewed_when_its_session_ends(lake, api, site, refusal, settings):
    site.with_cookie().auth |= settings
    site.refusal, site.ends_at_page = refusal, "3"
    crawl_with_a_kill(lake, api, site)
    assert sent(api, "page") == [None, "1", "2", "2", "3", None, "3", "4", "5"]


@pytest.mark.parametrize("told_by", ["expires_in", "expires", "lifetime", "cookie"])
def test_session_is_renewed_before_it_is_refused(lake, api, site, told_by):
    def answer(request):
        if request.query.get("page") == "2":
            time.sleep(1)  # at least its lifetime
        return site.answer(request)

    if told_by == "cookie":
        site.with_cookie("; Max-Age=1; Expires=Fri, 01 Jan 2100 00:00:00 GMT")
    else:
        said = {"expires_in": {"expires_in": 1}, "expires": {"ttl": "1"}}.get(told_by, {})
        site.grant = lambda session: {"session": {"token": session}} | said
        site.auth |= {"expires": {"expires": "ttl"}, "lifetime": {"lifetime": "1s"}}.get(told_by, {})
    api.handler = answer
    define(lake, api, auth=site.auth, paginate=PAGED)
    lake.tarn("run", "items")
    pages = sent(api, "page")
    assert [page for page in pages if page] == list("12345")
    assert pages[pages.index("2") + 1] is None


def test_streams_and_processes_share_one_login_and_one_renewal(lake, api, site):
    http = {"url": api.url + "/{{ stream }}", "auth": site.auth, "paginate": PAGED}
    lake.pipeline("shop", {"source": {"http": http}, "table": "api.{{ stream }}", "streams": list("abc")})
    lake.tarn("run", "shop")
    assert site.logins == 1
    site.session = None
    exits, outputs = run_together(lake, *[("run", f"shop.{name}") for name in "abc"])
    assert exits == [0, 0, 0], outputs
    assert site.logins == 2


def test_wrong_password_is_tried_once_and_never_shown(lake, api, site):
    lake.env["SHOP_PASSWORD"] = 'CANARY "wrong"'
    define(lake, api, auth=site.auth, paginate=PAGED)
    run = Runs(lake)
    assert "wrong password" in run(status=1)
    assert len(api.requests) == 1
    run.assert_no_secret()


@pytest.mark.parametrize("refusal", [Reply(status=401), TO_LOGIN], ids=["401", "redirect"])
def test_session_that_is_never_accepted_fails_after_a_second_login(lake, api, site, refusal):
    site.with_cookie().shown = lambda request: ""
    site.refusal = refusal
    define(lake, api, auth=site.auth, paginate=PAGED)
    assert "check the settings under auth" in lake.error("run", "items")
    assert site.logins == 2
    assert_nothing_published(lake)


@pytest.mark.parametrize(
    ("token", "said"), [("session.typo", "no token at `session.typo`"), (None, "no cookie")]
)
def test_answer_with_no_token_or_cookie_is_not_quoted(lake, api, site, token, said):
    define(lake, api, auth={k: v for k, v in (site.auth | {"token": token}).items() if v}, paginate=PAGED)
    run = Runs(lake)
    assert said in run(status=1)
    run.assert_no_secret()


def test_login_that_is_down_for_a_moment_is_retried(lake, api, site):
    api.handler = lambda request: Reply(status=503) if len(api.requests) == 1 else site.answer(request)
    define(lake, api, auth=site.auth, paginate=PAGED)
    lake.tarn("run", "items")
    assert loaded(lake) == [1, 2, 3, 4]


def test_cookie_does_not_follow_a_redirect_to_another_origin(lake, api, site):
    with Api() as other:
        other.serve([{"id": 1}])
        away = Reply(status=302, headers={"Location": other.url + "/file"})
        api.handler = lambda request: site.answer(request) if request.path == "/login" else away
        define(lake, api, auth=site.with_cookie().auth)
        lake.tarn("run", "items")
    assert [request.headers["Cookie"] for request in other.requests] == [None]


def test_a_cookie_that_is_no_credential_leaves_the_data_alone(lake, api):
    team = "0b8f6c2e-5a57-4d0c-9f0e-3f1f4a7d9c11"
    granted = Reply({"token": "CANARY-token"}, headers={"Set-Cookie": f"team={team}"})
    api.handler = lambda request: granted if request.path == "/login" else [{"team": team}]
    define(lake, api, auth={"type": "login", "url": api.url + "/login", "token": "token"})
    lake.tarn("run", "items")
    assert lake.rows("api.items") == [{"team": team}]
