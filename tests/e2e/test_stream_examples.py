"""The examples with streams equal an imitation of their API after updates, deletes and kills."""

import re
from datetime import datetime
from urllib.parse import urlencode

from harness import ROOT, Reply
from imitating import HOUR, KEY, MARCH, install, on_day, stamp, table
from protocols import Runs


class Stripe:
    """Lists as Stripe documents them. Each kind is kept oldest first."""

    def __init__(self):
        self.made = 0
        self.objects = {
            kind: {} for kind in ("customers", "products", "charges", "subscriptions", "invoices")
        }
        self.parts = {}
        for n in range(230):
            self.add("customers", email=f"{n}@example.com", metadata={"tier": "gold"} if n % 50 else {})
        for n in range(101):
            self.add("charges", amount=n * 100, refunded=False)
        for n in range(3):
            self.add("products", name=f"Plan {n}", active=True)
            self.add("subscriptions", parts=n + 1, status="canceled" if n == 2 else "active")
        for lines in (1, 11, 120):
            self.add("invoices", parts=lines, status="draft")

    def new(self, prefix, **fields):
        self.made += 1
        # Ids tell nothing of the order.
        identity = f"{prefix}_{self.made * 7919 % 10007}"
        return {"id": identity, "created": int(MARCH.timestamp()) + self.made // 3, **fields}

    def add(self, kind, parts=0, **fields):
        made = self.new(kind[:3], **fields)
        self.objects[kind][made["id"]] = made
        self.parts[made["id"]] = [self.new("part", quantity=n, of=made["id"]) for n in range(parts)]

    def nth(self, kind, n):
        return list(self.objects[kind].values())[n]

    def delete(self, kind, n):
        del self.objects[kind][self.nth(kind, n)["id"]]

    def shown(self, kind):
        name, limit = {"invoices": ("lines", 10), "subscriptions": ("items", 20)}.get(kind, (None, 0))
        return [
            made | ({name: self.page(self.parts[made["id"]], limit)} if name else {})
            for made in reversed(self.objects[kind].values())
        ]

    @staticmethod
    def page(data, limit):
        return {"object": "list", "has_more": len(data) > limit, "data": data[:limit]}

    def __call__(self, request):
        def error(status, message):
            return Reply({"error": {"type": "invalid_request_error", "message": message}}, status)

        if request.headers["Authorization"] != f"Bearer {KEY}":
            return error(401, "Invalid API Key provided")
        query = request.query
        kind, invoice = re.fullmatch(r"/v1/(\w+)(?:/(\w+)/lines)?", request.path).groups()
        if invoice and invoice not in self.objects["invoices"]:
            return error(404, "No such invoice")
        data = self.parts[invoice] if invoice else self.shown(kind)
        if kind == "subscriptions" and query.pop("status", None) != "all":
            data = [made for made in data if made["status"] != "canceled"]
        if after := query.pop("starting_after", None):
            data = data[[made["id"] for made in data].index(after) + 1 :]
        limit = int(query.pop("limit", 10))
        return error(400, "Invalid parameter") if query or limit > 100 else self.page(data, limit)

    def check(self, lake):
        def plain(record):
            return {k: v for k, v in record.items() if k not in ("lines", "items", "metadata")}

        def assert_equal(name, rows, expected):
            assert len(rows) == len(expected), name
            assert {row["id"]: plain(row) for row in rows} == {r["id"]: plain(r) for r in expected}, name

        for kind, objects in self.objects.items():
            assert_equal(kind, lake.rows(f"stripe.{kind}"), objects.values())
        lines = [line for invoice in self.objects["invoices"] for line in self.parts[invoice]]
        assert_equal("lines", lake.rows("stripe.invoice_lines"), lines)
        items = [
            item | {"parent_id": parent, "_index": index}
            for parent in self.objects["subscriptions"]
            for index, item in enumerate(self.parts[parent])
        ]
        assert_equal("items", lake.rows("stripe.subscriptions_items"), items)


def test_stripe_in_20_lines_follows_updates_and_deletes_across_kills(lake, api):
    def is_later_page_of(path):
        return lambda request: request.path.endswith(path) and "starting_after" in request.query

    assert len((ROOT / "examples/stripe/pipelines/stripe.yaml").read_text().splitlines()) <= 20
    stripe = Stripe()
    install("stripe", lake, api, stripe)
    run = Runs(lake, "stripe")
    run.killed(api, is_later_page_of("/customers"), *on_day(0))
    run(*on_day(0))
    stripe.check(lake)
    assert len({re.sub(r"inv_\d+", "", request.path) for request in api.requests}) == 6

    stripe.nth("customers", 0)["email"] = "new@example.com"
    stripe.nth("charges", 0)["refunded"] = True
    stripe.nth("products", 1)["active"] = False
    stripe.nth("subscriptions", 0)["status"] = "canceled"
    stripe.parts[stripe.nth("subscriptions", 1)["id"]].pop(0)
    stripe.parts[stripe.nth("invoices", 2)["id"]][110]["quantity"] = 7
    stripe.parts[stripe.nth("invoices", 2)["id"]].pop(50)
    for kind, n in [("customers", 5), ("customers", 200), ("products", 0), ("invoices", 1)]:
        stripe.delete(kind, n)
    stripe.add("customers", email="last@example.com", metadata={"referrer": "a friend"})
    stripe.add("subscriptions", parts=20, status="trialing")
    run.killed(api, is_later_page_of("/charges"), *on_day(1))
    run.killed(api, is_later_page_of("/lines"), *on_day(1))
    run(*on_day(1))
    stripe.check(lake)
    run.assert_no_secret()
    lake.tarn("verify")


def test_stripe_invoice_that_is_deleted_before_its_lines_are_read_fails_nothing(lake, api):
    stripe = Stripe()
    install("stripe", lake, api, stripe)
    lake.tarn("run", "stripe.invoices")
    stripe.delete("invoices", 2)
    lake.tarn("run", "stripe.invoice_lines")
    assert len(lake.rows("stripe.invoice_lines")) == 12


class GitHub:
    """Record n of each kind last changed at hour n. Only pull request 1 has reviews at first."""

    def __init__(self, url, count):
        self.url = url
        self.records = {"issues": {}, "issues/comments": {}, "pulls": {}}
        self.reviews = {1: [self.record(n, state="APPROVED") for n in range(101)]}
        for n in range(1, count + 1):
            for kind in ("issues", "pulls"):
                self.change(kind, n, n, number=n, title=f"#{n}", state="open", labels=[{"name": "bug"}])
            self.change("issues/comments", n, n, issue_url=f"issues/{n}")

    @staticmethod
    def record(number, **fields):
        return {"id": 3_000_000_000 + number, "user": {"login": "octocat", "id": 1}, "body": "text", **fields}

    def change(self, kind, n, hour, **fields):
        made = self.record(n, created_at=stamp(MARCH + n * HOUR))
        self.records[kind].setdefault(n, made).update(fields, updated_at=stamp(MARCH + hour * HOUR))

    def __call__(self, request):
        if request.headers["Authorization"] != f"Bearer {KEY}" or not request.headers["User-Agent"]:
            return Reply({"message": "Bad credentials"}, 401)
        query = request.query
        rest = re.fullmatch(r"/(?:repos/octocat/Hello-World|repositories/1)/(.*)", request.path)[1]
        if pull := re.fullmatch(r"pulls/(\d+)/reviews", rest):
            records = self.reviews.get(int(pull[1]), [])
        else:
            records = sorted(
                (
                    record
                    for record in self.records[rest].values()
                    if query.get("state", "open") in ("all", record.get("state", "open"))
                ),
                key=lambda record: record[query.get("sort", "created") + "_at"],
                reverse=query.get("direction") != "asc",
            )
        page, size = int(query.get("page", 1)), min(int(query.get("per_page", 30)), 100)
        headers = {"x-ratelimit-remaining": 4000, "x-ratelimit-reset": int(request.time) + 3600}
        if page * size < len(records):
            following = f"{self.url}/repositories/1/{rest}?{urlencode(query | {'page': page + 1})}"
            headers["link"] = f'<{following}>; rel="next"'
        return Reply(records[(page - 1) * size : page * size], headers=headers)

    def rows(self, kind, *keys):
        return sorted(
            (r["id"], "octocat", r["body"], *map(r.get, keys), datetime.fromisoformat(r["updated_at"]))
            for r in self.records[kind].values()
        )

    def check(self, lake):
        for kind in ("issues", "pulls"):
            assert table(lake, f"github.{kind}") == self.rows(kind, "number", "title", "state")
        assert table(lake, "github.comments") == self.rows("issues/comments", "issue_url")
        assert sorted((row["parent_id"], row["name"]) for row in lake.rows("github.issues_labels")) == [
            (issue["id"], label["name"])
            for issue in self.records["issues"].values()
            for label in issue["labels"]
        ]
        assert table(lake, "github.reviews") == sorted(
            (review["id"], "octocat", review["body"], pull, review["state"])
            for pull, reviews in self.reviews.items()
            for review in reviews
            if review["state"] != "PENDING"
        )


def test_github_follows_updates_and_deletes_and_fetches_only_changed_pulls_reviews(lake, api):
    github = GitHub(api.url, 105)
    install("github", lake, api, github)
    run = Runs(lake, "github")
    run(*on_day(0))
    github.check(lake)

    github.change("issues", 2, 200, state="closed", labels=[])
    github.change("issues/comments", 3, 200, body="edited")
    del github.records["issues"][50], github.records["issues/comments"][50]
    github.change("pulls", 1, 105, state="closed")  # in the cursor's own second
    github.change("pulls", 7, 200)
    github.reviews[1][100]["state"] = "DISMISSED"
    github.reviews[7] = [github.record(200, state="COMMENTED"), github.record(201, state="PENDING")]
    api.requests.clear()
    run.killed(api, lambda request: request.path == "/repositories/1/issues", *on_day(1))
    run(*on_day(1))
    github.check(lake)
    pulls = {request.path.partition("/pulls")[2] for request in api.requests}
    assert {"/1/reviews", "/7/reviews"} <= pulls
    assert "/repositories/1/pulls" not in [request.path for request in api.requests]
    assert "/2/reviews" not in pulls
    run.assert_no_secret()


def test_github_pulls_that_change_in_mid_crawl_hide_no_other(lake, api):
    def answer(request):
        if len(api.requests) == 2:
            for number in (2, 3):
                github.change("pulls", number, 200, state="closed")
        return github(request)

    github = GitHub(api.url, 105)
    install("github", lake, api, answer)
    for slot in range(2):
        lake.tarn("run", "github.pulls", *on_day(slot))
    assert table(lake, "github.pulls") == github.rows("pulls", "number", "title", "state")


def test_github_spent_budget_postpones_every_stream(lake, api):
    def answer(request):
        headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(request.time) + 3000}
        return Reply({"message": "API rate limit exceeded"}, 403, headers)

    install("github", lake, api, answer)
    for stream in ("issues", "pulls"):
        lake.tarn("run", f"github.{stream}", status=75)
    assert len(api.requests) == 1
