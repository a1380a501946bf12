import re

from browsing import LAST_YEAR, button, card, fact, link, pipeline_row, yearly
from playwright.sync_api import expect


def test_a_button_starts_a_run(tab, lake, api, server):
    api.serve([{"id": 1}, {"id": 2}, {"id": 3}])
    lake.pipeline("items", {"source": {"http": {"url": api.url}}, "table": "db.items"})
    page = tab.open(server)
    link(page, "items").click()
    expect(page.get_by_text("No runs yet")).to_be_visible()

    button(page, "Run now").click()

    expect(card(page, "Runs").locator(".status")).to_have_text(["Done"])
    expect(fact(page, "Rows")).to_have_text("3")
    assert lake.column("SELECT id FROM db.items ORDER BY id") == [1, 2, 3]
    assert len(api.requests) == 1


def test_a_failure_is_followed_to_its_cause(tab, showcase):
    page = tab.open(showcase.server)

    link(pipeline_row(page, "orders"), "See the failed run").click()

    expect(page.get_by_role("alert")).to_contain_text(re.compile("The load failed.*unique"))
    expect(page.get_by_role("list", name="Stages").locator(".status")).to_have_text(
        ["Done", "Done", "Failed"]
    )
    expect(card(page, "Checks").locator(".status")).to_have_text(["Failed", "Passed"])
    expect(card(page, "Checks").get_by_role("row", name="Failed")).to_contain_text("7")
    expect(card(page, "Log")).to_contain_text("unique")
    card(page, "Raw pages").get_by_role("button").click()
    expect(page.get_by_role("dialog").locator("pre")).to_have_text(
        '[{"id": 7, "item": "first"}, {"id": 7, "item": "second"}]'
    )


def test_a_retry_loads_the_pages_that_had_landed(tab, lake, api, server):
    api.serve([{"id": 1}])
    items = {"source": {"http": {"url": api.url}}, "table": "db.items"}
    lake.pipeline("items", items | {"checks": [{"min_rows": 2}]})
    lake.error("run", "items")
    lake.pipeline("items", items)
    page = tab.open(server, f"runs/{lake.json('runs')[0]['run_id']}")

    button(page, "Retry").click()

    expect(page.locator(".page-title .status")).to_have_text("Done")
    expect(card(page, "Log")).to_contain_text("2 attempts")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert lake.column("SELECT id FROM db.items") == [1]
    assert len(api.requests) == 1

    api.serve([{"id": 2}])
    button(page, "Crawl again…").click()
    button(page.get_by_role("dialog"), "Crawl again").click()

    expect(page.locator(".page-title .status")).to_have_text("Replaced")
    link(page, "items").click()
    expect(card(page, "Runs").locator(".status")).to_have_text(["Done", "Replaced"])
    assert lake.column("SELECT id FROM db.items") == [2]


def test_a_gap_is_backfilled(tab, lake, api, server):
    tab.allow_failed_requests(400)
    api.handler = lambda request: [{"day": request.query["from"]}]
    lake.pipeline("prices", yearly(api, "market.prices", years=3))
    page = tab.open(server, "pipelines/prices")
    expect(card(page, "Runs").locator(".status")).to_have_text(["Done"])

    button(card(page, "Outstanding slots"), "Backfill…").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_label("From")).to_have_value(f"{LAST_YEAR - 2}-01-01T00:00")
    dialog.get_by_label("Window").fill("soon")
    button(dialog, "Backfill").click()
    expect(dialog.get_by_role("alert")).to_contain_text("window")
    dialog.get_by_label("Window").clear()
    button(dialog, "Backfill").click()

    expect(page.get_by_text("Queued 2 crawls.")).to_be_visible()
    expect(page.locator(".page-title .status")).to_have_text("Healthy")
    expect(fact(page, "Rows")).to_have_text("3")
    assert sorted(request.query["from"] for request in api.requests) == [
        f"{year}-01-01" for year in range(LAST_YEAR - 2, LAST_YEAR + 1)
    ]


def test_a_pipeline_is_paused_and_resumed(tab, lake, api, server):
    api.serve([])
    lake.pipeline("prices", yearly(api, "market.prices", years=1))
    page = tab.open(server, "pipelines/prices")

    def is_paused():
        return server.call("GET", "/api/tarn/v1/pipelines/prices")["paused"]

    button(page, "Pause").click()
    expect(page.locator(".page-title")).to_contain_text("Paused")
    assert is_paused()

    button(page, "Resume").click()
    expect(button(page, "Pause")).to_be_visible()
    assert not is_paused()


def test_an_every_pipeline_shows_its_lag(tab, lake, server):
    lake.write("items.csv", "id\n1\n")
    lake.pipeline("items", {"schedule": "@every 1h", "source": {"files": "*.csv"}, "table": "db.items"})
    lake.tarn("run", "items")
    page = tab.open(server)
    expect(pipeline_row(page, "items")).to_contain_text(re.compile(r"lag \d+ s"))

    link(page, "items").click()

    expect(fact(page, "Lag")).to_have_text(re.compile(r"\d+ s"))
