"""Jobs that are submitted, polled and downloaded."""

import gzip
import json
import re
from dataclasses import dataclass

import pytest
from crawling import assert_nothing_published, define, landed, records, sent
from harness import Api, Reply
from protocols import SLOT, Runs, at_page, loaded

TOKEN = "CANARY-token"
BY_STATUS = {"status": "state", "done": "Completed", "files": "result.urls", "every": "1ms"}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


@dataclass
class Job:
    files: dict
    polls: int = 0
    end: str = "COMPLETED"


class Exports:
    """A job is done at its third poll. Its files are in a store at another origin, which refuses credentials,
    and takes only the signatures of the latest poll."""

    def __init__(self, lake, api, store):
        self.lake, self.api, self.store = lake, api, store
        self.jobs, self.by_key, self.signature = [], {}, None
        self.files_for = lambda asked: {
            name: records(n, n + 1) for name, n in {"a": 1, "b": 3, "c": 5}.items()
        }
        api.handler, store.handler = self.answer, self.download
        lake.env["TOKEN"] = TOKEN

    def define(self, job=None, source=None, body=None, **settings):
        job = {"poll": self.api.url + "/exports/{{ job.id }}", **BY_STATUS, **(job or {})}
        settings |= {"auth": {"type": "bearer", "token": "${TOKEN}"}, "body": body or {"of": "all"}}
        settings["job"] = {key: value for key, value in job.items() if value}
        define(self.lake, self.api, path="/exports", source={"format": "jsonl", **(source or {})}, **settings)
        return Runs(self.lake)

    def answer(self, request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return Reply(status=401)
        if (request.method, request.path) == ("POST", "/exports"):
            number = self.by_key.setdefault(request.headers["Idempotency-Key"], len(self.jobs))
            if number == len(self.jobs):
                self.jobs.append(Job(self.files_for(json.loads(request.body))))
            return self.accepted(number)
        number = int(request.path.split("/")[2])
        if not (job := self.jobs[number]):
            return Reply({"message": "no such job"}, 404)
        job.polls += 1
        return self.progress(number, job)

    def accepted(self, number):
        return Reply({"id": number, "state": "queued"}, 201)

    def progress(self, number, job):
        if job.polls < 3:
            return {"state": "running", "result": None}
        return {"state": job.end, "reason": "as it went", "result": {"urls": self.links(number)}}

    def links(self, number):
        self.signature = f"CANARY%2Fsignature{len(self.api.requests)}"
        query = f"X-Amz-Expires=60&X-Amz-Signature={self.signature}"
        return [f"{self.store.url}/{number}/{name}?{query}" for name in self.jobs[number].files]

    def download(self, request):
        if request.headers["Authorization"] or not request.target.endswith(f"={self.signature}"):
            return Reply(
                f"<Error><Provided>{request.query['X-Amz-Signature']}</Provided></Error>".encode(), 403
            )
        _, number, name = request.path.split("/")
        return gzip.compress(lines(*self.jobs[int(number)].files[name]))

    @property
    def submissions(self):
        return sum(request.path == "/exports" for request in self.api.requests)

    @property
    def downloads(self):
        return [request.path for request in self.store.requests]


@pytest.fixture
def store():
    with Api() as server:
        yield server


@pytest.fixture
def exports(lake, api, store):
    return Exports(lake, api, store)


def is_poll(request):
    return request.method == "GET"


def at_file(path):
    return lambda request: request.path == path


def test_kills_resume_the_same_job_with_fresh_links(lake, api, store, exports):
    run = exports.define()
    run.killed(api, is_poll, *SLOT)
    run.killed(store, at_file("/0/b"), *SLOT)
    run.assert_no_secret()
    run(*SLOT)
    assert exports.submissions == 1
    assert exports.downloads == ["/0/a", "/0/b", "/0/b", "/0/c"]
    assert loaded(lake) == [1, 2, 3, 4, 5, 6]
    run.assert_no_secret()
    lake.tarn("verify")
    lake.tarn("replay", "items")
    assert loaded(lake) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("header", ["Location", "Content-Location"])
def test_job_at_a_signed_location_is_done_when_it_stops_answering_202(lake, api, store, exports, header):
    def progress(number, job):
        if api.requests[-1].query != {"sig": "CANARY-of-the-job"}:
            return Reply(status=403)
        if job.polls < 3:
            return Reply(status=202, headers={"Retry-After": 0})
        return {"output": [{"type": "Patient", "url": link} for link in exports.links(number)], "error": []}

    exports.accepted = lambda n: Reply(status=202, headers={header: f"/exports/{n}?sig=CANARY-of-the-job"})
    exports.progress = progress
    run = exports.define({"poll": None, "status": None, "done": None, "files": "output"})
    run.killed(api, is_poll, *SLOT)
    run.killed(store, at_file("/0/c"), *SLOT)
    run(*SLOT)
    assert exports.submissions == 1
    assert loaded(lake) == [1, 2, 3, 4, 5, 6]
    run.assert_no_secret()


def test_submission_whose_answer_is_lost_is_repeated_under_the_same_key(lake, api, exports):
    run = exports.define()
    run.killed(api, lambda request: True, *SLOT)
    run(*SLOT)
    assert (exports.submissions, len(exports.jobs)) == (2, 1)
    run(*SLOT, "--recrawl")
    assert len(exports.jobs) == 2
    assert loaded(lake) == [1, 2, 3, 4, 5, 6]


def test_files_in_another_order_or_under_other_names_land_once(lake, store, exports):
    run = exports.define()
    run.killed(store, at_file("/0/c"), *SLOT)
    files = exports.jobs[0].files
    exports.jobs[0].files = {"c": files["c"], "renamed": files["b"], "a": files["a"]}
    run(*SLOT)
    assert exports.downloads[3:] == ["/0/c", "/0/renamed"]
    assert loaded(lake) == [1, 2, 3, 4, 5, 6]
    assert len(landed(lake)) == 3


def test_files_that_differ_only_in_their_query_are_told_apart(lake, store, exports):
    exports.links = lambda number: [f"{store.url}/get?file={name}" for name in exports.jobs[number].files]
    store.handler = lambda request: lines(*exports.jobs[0].files[request.query["file"]])
    run = exports.define()
    run.killed(store, lambda request: request.query["file"] == "b", *SLOT)
    exports.jobs[0].files = dict(reversed(exports.jobs[0].files.items()))
    run(*SLOT)
    assert loaded(lake) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("is_refused", [False, True])
def test_download_by_name_is_redirected_to_a_signed_link(lake, api, exports, is_refused):
    def progress(number, job):
        if not (name := api.requests[-1].query.get("name")):
            return {"state": "completed", "result": {"urls": [{"name": name} for name in job.files]}}
        link = exports.links(number)[list(job.files).index(name)]
        return Reply(status=302, headers={"Location": link + "0" * is_refused})

    exports.progress = progress
    download = {"url": api.url + "/exports/{{ job.id }}/file", "params": {"name": "{{ file.name }}"}}
    run = exports.define({"download": download})
    run(status=int(is_refused))
    assert exports.downloads == ["/0/a", "/0/b", "/0/c"][: 1 if is_refused else 3]
    run.assert_no_secret()


@pytest.mark.parametrize("is_at_home", [False, True])
def test_key_in_the_path_of_a_link_is_hidden_on_all_its_pages(lake, api, store, exports, is_at_home):
    folder = "/get/CANARY-0123456789abcdef"

    def answer(request):
        if not request.path.startswith(folder):
            return exports.answer(request)
        part = int(request.path.removeprefix(folder + "/part"))
        following = f'<{files.url}{folder}/part{part + 1}>; rel="next"'
        return Reply(lines({"id": part}), headers={"Link": following} if part < 4 else {})

    files = api if is_at_home else store
    exports.links, files.handler = lambda number: [f"{files.url}{folder}/part1"], answer
    run = exports.define(paginate={"type": "link_header"})
    run.killed(files, at_file(folder + "/part3"), *SLOT)
    assert "/${REDACTED}/part4" in run(*SLOT)
    assert loaded(lake) == [1, 2, 3, 4]
    run.assert_no_secret()


def test_key_in_the_path_that_a_download_redirects_to_is_hidden(lake, api, store, exports):
    def answer(request):
        if request.path != "/file":
            return exports.answer(request)
        return Reply(status=302, headers={"Location": store.url + "/CANARY-0123456789abcdef"})

    exports.links, api.handler = lambda number: ["/file"], answer
    store.handler = lambda request: lines({"id": 1})
    run = exports.define()
    run(*SLOT)
    assert loaded(lake) == [1]
    run.assert_no_secret()


@pytest.mark.parametrize("is_at_home", [False, True])
def test_pages_of_a_file_repeat_its_signature_which_is_fresh_after_a_kill(
    lake, api, store, exports, is_at_home
):
    def links(number):
        exports.signature = f"CANARY-signature-{len(api.requests)}"
        return [f"{files.url}/file?page=1&sig={exports.signature}"]

    def answer(request):
        if request.path != "/file":
            return exports.answer(request)
        if request.query["sig"] != exports.signature:
            return Reply(status=403)
        page = int(request.query["page"])
        following = f'<{files.url}/file?page={page + 1}&sig={exports.signature}>; rel="next"'
        return Reply(lines({"id": page}), headers={"Link": following} if page < 4 else {})

    files = api if is_at_home else store
    exports.links, files.handler = links, answer
    run = exports.define(paginate={"type": "link_header"})
    run.killed(files, at_page(3), *SLOT)
    run(*SLOT)
    assert [page for page in sent(files, "page") if page] == list("12334")
    assert loaded(lake) == [1, 2, 3, 4]
    run.assert_no_secret()


def test_link_that_has_expired_is_fresh_in_the_next_attempt(lake, store, exports):
    def download(request):
        if len(store.requests) == 2:
            exports.signature = None
        return exports.download(request)

    store.handler = download
    run = exports.define()
    assert "answered 403" in run(*SLOT, status=1)
    run(*SLOT)
    assert exports.submissions == 1
    assert loaded(lake) == [1, 2, 3, 4, 5, 6]
    run.assert_no_secret()


def test_failed_job_is_reported_and_the_next_attempt_submits_another(lake, api, exports):
    run = exports.define()
    run.killed(api, is_poll, *SLOT)
    exports.jobs[0].end = "FAILED"
    assert re.search("ended as `FAILED`.*as it went", run(*SLOT, status=1))
    assert_nothing_published(lake)
    run(*SLOT)
    assert len(exports.jobs) == 2
    assert loaded(lake) == [1, 2, 3, 4, 5, 6]
    run.assert_no_secret()


def test_job_that_is_gone_is_replaced_and_its_files_are_dropped(lake, store, exports):
    run = exports.define()
    run.killed(store, at_file("/0/c"), *SLOT)
    exports.jobs[0], exports.files_for = None, lambda asked: {"a": records(7)}
    run(*SLOT)
    assert loaded(lake) == [7]
    assert len(landed(lake)) == 1


def test_timeout_leaves_the_job_for_the_next_attempt(lake, api, exports):
    exports.progress = lambda number, job: {"state": "running"}
    assert "still `running`" in exports.define({"timeout": "20ms"})(*SLOT, status=1)
    del exports.progress
    exports.define()(*SLOT)
    assert exports.submissions == 1
    assert loaded(lake) == [1, 2, 3, 4, 5, 6]


def test_faults_of_a_poll_are_retried(lake, api, exports):
    faults = {2: Reply(status=503), 3: Reply(b"<html>busy</html>"), 5: Reply(cut_after=-1)}
    api.handler = lambda request: faults.get(len(api.requests)) or exports.answer(request)
    exports.define()()
    assert exports.submissions == 1
    assert loaded(lake) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("job", "said"),
    [
        ({"status": "typo"}, "correct job.status"),
        ({"files": "typo"}, "correct job.files"),
        ({"poll": "{{ job.typo }}"}, "correct job.poll"),
        ({"poll": None}, "has no Location"),
        ({"download": "{{ file.typo }}"}, "correct job.download"),
    ],
)
def test_wrong_setting_is_named_and_no_link_is_shown(lake, exports, job, said):
    run = exports.define(job)
    assert said in run(status=1)
    assert_nothing_published(lake)
    run.assert_no_secret()


def test_each_item_has_a_job_and_a_cursor_of_its_own(lake, api, store, exports):
    def files_for(body):
        asked.append((body["shop"], body["from"]))
        return {"a": records(*range(body["from"] or body["shop"], body["shop"] + count))}

    exports.files_for, asked, count = files_for, [], 2
    run = exports.define(
        body={"shop": "{{ shop }}", "from": "{{ cursor }}"},
        for_each={"as": "shop", "values": [10, 20]},
        source={"incremental": {"field": "id", "add": 1}},
    )
    run.killed(store, at_file("/1/a"))
    run()
    count = 3
    run.killed(api, is_poll)
    run()
    assert asked == [(10, None), (20, None), (10, 12), (20, 22)]
    assert exports.submissions == 4
    assert loaded(lake) == [10, 11, 12, 20, 21, 22]


class Shopify:
    """Bulk operations: all but the download is a POST to one address, and one job runs at a time."""

    def __init__(self, exports):
        self.exports, self.rows = exports, []
        exports.api.handler = self.answer
        poll = {"query": 'query { node(id: "{{ job.data.run.bulkOperation.id }}") { status url } }'}
        job = {"poll": {"url": exports.api.url + "/exports", "body": poll}, "files": None}
        job |= {"status": "data.node.status", "download": "{{ job.data.node.url }}"}
        self.run = exports.define(job, body={"query": "mutation { run: bulkOperationRunQuery }"})

    def answer(self, request):
        jobs, query = self.exports.jobs, json.loads(request.body)["query"]
        if query.startswith("mutation"):
            if jobs and jobs[-1].polls < 3:
                return {"data": {"run": {"bulkOperation": None, "userErrors": [{"message": "in progress"}]}}}
            jobs.append(Job({"a": self.rows}))
            operation = {"id": f"gid://shopify/BulkOperation/{len(jobs) - 1}"}
            return {"data": {"run": {"bulkOperation": operation, "userErrors": []}}}
        number = int(re.search(r'"gid://shopify/BulkOperation/(\d+)"', query)[1])
        jobs[number].polls += 1
        is_done = jobs[number].polls >= 3
        url = self.exports.links(number)[0] if is_done and self.rows else None
        body = json.dumps({"data": {"node": {"status": "COMPLETED" if is_done else "RUNNING", "url": url}}})
        return body.replace("/", "\\/").replace("&", "\\u0026").encode()


def test_graphql_job_is_resumed_and_a_null_link_is_no_file(lake, api, store, exports):
    shop = Shopify(exports)
    shop.rows = records(1, 2)
    shop.run.killed(api, lambda request: b"node" in request.body)
    shop.run.killed(store, at_file("/0/a"))
    shop.run()
    shop.rows = []
    shop.run()
    assert len(exports.jobs) == 2
    assert exports.downloads == ["/0/a", "/0/a"]
    assert loaded(lake) == [1, 2]
    shop.run.assert_no_secret()


def test_graphql_job_that_is_not_taken_shows_why(exports):
    exports.jobs.append(Job({}))
    assert "in progress" in Shopify(exports).run(status=1)


@pytest.mark.parametrize(
    "reply", [Reply(status=404), Reply({"message": "not ready"}, 202)], ids=["skipped", "202"]
)
def test_a_listed_file_that_does_not_come_fails_the_crawl(lake, store, exports, reply):
    store.handler = lambda request: reply if request.path == "/0/b" else exports.download(request)
    run = exports.define(rules=[{"status": 404, "do": "skip"}])
    assert f"its file is answered with {reply.status}" in run(*SLOT, status=1)
    assert_nothing_published(lake)
    store.handler = exports.download
    run(*SLOT)
    assert loaded(lake) == [1, 2, 3, 4, 5, 6]


def test_the_order_of_records_holds_within_each_file(lake, exports):
    run = exports.define(source={"incremental": {"field": "id", "add": 1, "order": "newest_first"}})
    for files in ({"a": records(2)}, {"a": records(5, 1), "b": records(4)}):
        exports.files_for = lambda asked, files=files: files
        run()
    assert loaded(lake) == [2, 4, 5]


def test_a_corrected_poll_that_needs_another_value_gets_another_job(lake, api, exports):
    exports.accepted = lambda number: {"id": number, "name": "x"}
    api.handler = lambda request: (
        Reply(status=400) if request.path == "/exports/x" else exports.answer(request)
    )
    exports.define({"poll": api.url + "/exports/{{ job.name }}"})(*SLOT, status=1)
    exports.define()(*SLOT)
    assert loaded(lake) == [1, 2, 3, 4, 5, 6]


def test_the_answer_of_a_failed_job_is_quoted_without_its_tokens(exports):
    exports.progress = lambda number, job: {
        "state": "failed",
        "why": "too big",
        "download_token": "CANARY-1234",
    }
    run = exports.define()
    assert "too big" in run(status=1)
    run.assert_no_secret()
