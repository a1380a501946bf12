"""The examples whose cursor is inside a query, in GraphQL and in an export job's SOQL."""

import csv
import io
import json
import re
from datetime import datetime
from urllib.parse import parse_qsl

from harness import Reply
from imitating import HOUR, KEY, MARCH, MINUTE, install, on_day, stamp, table
from protocols import Runs


def test_shopify_products_are_followed_across_a_throttle_and_a_kill(lake, api):
    def change(n, hour, status="ACTIVE"):
        identity = f"gid://shopify/Product/{n}"
        products[n] = {
            "id": identity,
            "title": f"#{n}",
            "status": status,
            "updatedAt": stamp(MARCH + hour * HOUR),
        }

    def answer(request):
        if request.headers["X-Shopify-Access-Token"] != KEY:
            return Reply({"errors": "Invalid API key or access token"}, 401)
        if len(api.requests) == 1:
            return {"errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}]}
        body = json.loads(request.body)
        since = re.search(r"""first: 250, .*query: "updated_at:>='(\S+)'"\)""", body["query"])[1]
        asked.append(since)
        after = body.get("variables", {}).get("after") or ""
        found = {f"{p['updatedAt']} {p['id']}": p for p in products.values() if p["updatedAt"] >= since}
        places = sorted(place for place in found if place > after)
        info = {"hasNextPage": len(places) > 250, "endCursor": max(places[:250], default=None)}
        page = {"nodes": [found[place] for place in places[:250]], "pageInfo": info}
        return {"data": {"products": page}, "extensions": {"cost": {"throttleStatus": {"restoreRate": 100}}}}

    products, asked = {}, []
    for n in range(260):
        change(n, n)
    install("shopify", lake, api, answer)
    lake.configure({"limits": {}})  # which would only make this test wait
    run = Runs(lake, "products")
    run.killed(api, lambda request: b'"after"' in request.body, *on_day(0))
    run(*on_day(0))
    change(3, 259, "ARCHIVED")
    change(260, 300)
    run(*on_day(1))
    assert asked == ["2000-01-01T00:00:00Z"] * 3 + [stamp(MARCH + 259 * HOUR - 5 * MINUTE)]
    assert table(lake, "shopify.products") == sorted(
        (p["id"], p["title"], p["status"], datetime.fromisoformat(p["updatedAt"])) for p in products.values()
    )
    run.assert_no_secret()


class Salesforce:
    """Query jobs of the Bulk API 2.0, which are done at their second poll and give two records on a page."""

    JOBS = "/services/data/v62.0/jobs/query"

    def __init__(self):
        self.objects, self.jobs = {"Account": {}, "Contact": {}}, []

    def change(self, kind, n, hour, name='Acme, "Inc."\nEurope', is_deleted=False):
        self.objects[kind][n] = (f"001{n:015}", name, is_deleted, MARCH + hour * HOUR)

    def __call__(self, request):
        if request.path == "/services/oauth2/token":
            form = dict(parse_qsl(request.body.decode()))
            is_good = form == {"grant_type": "client_credentials", "client_id": KEY, "client_secret": KEY}
            return {"access_token": "00D!CANARY"} if is_good else Reply({"error": "invalid_client"}, 400)
        if request.headers["Authorization"] != "Bearer 00D!CANARY":
            return Reply([{"errorCode": "INVALID_SESSION_ID"}], 401)
        if (request.method, request.path) == ("POST", self.JOBS):
            return self.submit(**json.loads(request.body))
        number, wants_results = re.fullmatch(self.JOBS + r"/750(\d+)(/results)?", request.path).groups()
        job = self.jobs[int(number)]
        if not wants_results:
            job["state"] = "InProgress" if job["state"] == "UploadComplete" else "JobComplete"
            return {"id": f"750{number}", "state": job["state"]}
        if job["state"] != "JobComplete":
            return Reply([{"errorCode": "INVALIDJOBSTATE"}], 400)
        first, text = int(request.query.get("locator", "MT0")[2:]), io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerow(["Id", "Name", "IsDeleted", "SystemModstamp"])
        for identity, name, is_deleted, time in job["rows"][first : first + 2]:
            writer.writerow([identity, name, str(is_deleted).lower(), time.strftime("%FT%T.000Z")])
        locator = f"MT{first + 2}" if first + 2 < len(job["rows"]) else "null"
        return Reply(
            text.getvalue().encode(), headers={"Content-Type": "text/csv", "Sforce-Locator": locator}
        )

    def submit(self, operation, query):
        kind, since = re.fullmatch(
            r"SELECT .* FROM (\w+) WHERE SystemModstamp >= ([\d:.TZ-]+)", query
        ).groups()
        rows = [row for row in self.objects[kind].values() if row[3] >= datetime.fromisoformat(since)]
        rows = [row for row in rows if operation == "queryAll" or not row[2]]
        self.jobs.append({"state": "UploadComplete", "rows": rows})
        return {"id": f"750{len(self.jobs) - 1}", "state": "UploadComplete"}

    def check(self, lake):
        for kind, rows in self.objects.items():
            assert table(lake, f"salesforce.{kind.lower()}") == [row for row in rows.values() if not row[2]]


def test_salesforce_jobs_are_resumed_and_follow_updates_and_deletes(lake, api):
    salesforce = Salesforce()
    for n in range(5):
        salesforce.change("Account", n, 10 - n)
    install("salesforce", lake, api, salesforce)
    run = Runs(lake, "salesforce")
    run.killed(api, lambda request: request.path.endswith("/7500"), *on_day(0))
    run.killed(api, lambda request: request.query.get("locator") == "MT4", *on_day(0))
    run(*on_day(0))
    assert len(salesforce.jobs) == 2
    results = [request for request in api.requests if request.path.endswith("/7500/results")]
    assert [request.query.get("locator") for request in results] == [None, "MT2", "MT4", "MT4"]

    salesforce.change("Account", 3, 20, "Renamed")
    salesforce.change("Account", 4, 20, is_deleted=True)
    salesforce.change("Contact", 9, 20, "Jane")
    run(*on_day(1))
    assert [len(job["rows"]) for job in salesforce.jobs] == [5, 0, 3, 1]
    salesforce.check(lake)
    run.assert_no_secret()
