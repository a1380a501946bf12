"""A kill in mid-crawl, with the pages on S3 or the locks in PostgreSQL."""

import pytest
from crawling import PAGED, define, ids, records, sent
from feed import slot


@pytest.mark.parametrize("fixture", ["s3_lake", "postgres_lake"])
def test_killed_crawl_frees_its_slot_and_resumes_at_its_page(request, fixture, api):
    lake = request.getfixturevalue(fixture)
    define(lake, api, paginate=PAGED)
    api.handler = lambda asked: records(1) if asked.query["page"] == "1" else process.kill()
    with lake.start("run", "items", "--slot", slot(1)) as process:
        process.communicate(timeout=120)
    api.serve_pages(records(1), records(2))
    lake.tarn("run", "items", "--slot", slot(1))
    assert sent(api, "page") == ["1", "2", "2", "3"]
    assert ids(lake) == sorted(row["id"] for row in lake.rows("api.items")) == [1, 2]
