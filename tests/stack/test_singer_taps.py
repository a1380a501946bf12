"""Two real Singer taps from PyPI, both for PostgreSQL: one on Meltano's SDK, and one on singer-python.

Neither has telemetry.
"""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from programs import files_with

from tools.stack.process import installed

TABLES = """
    CREATE TABLE orders (id bigint PRIMARY KEY, total numeric(8, 2), tags text[], "changedAt" timestamptz);
    INSERT INTO orders VALUES
        (1, 1.25, '{a,b}', '2026-01-01 10:00+02'), (2, 2, '{}', '2026-01-02Z'), (3, 3, '{}', '2026-01-03Z');
    CREATE TABLE clicks (id int, day timestamptz);
    INSERT INTO clicks VALUES (1, '2026-01-01'), (2, '2026-01-02');
    CREATE TABLE users (id int PRIMARY KEY);
    INSERT INTO users VALUES (1), (2);
    CREATE VIEW user_ids AS SELECT id FROM users;
"""
CHANGES = """
    UPDATE orders SET total = 2.5, "changedAt" = '2026-01-04Z' WHERE id = 2;
    INSERT INTO clicks VALUES (3, '2026-01-02'), (4, '2026-01-03');
    DELETE FROM users WHERE id = 1;
"""
STREAMS = {
    "public_orders": {"source": {"incremental": {"field": "changedAt"}}},
    "public_clicks": {"source": {"incremental": {"field": "day"}}},
    "public_user*": None,
}


def define(lake, postgres, tap, streams):
    """Returns the URL of the database that the file `db` reads."""
    url = postgres.new_database()
    postgres.query(url, TABLES)
    config = {"host": "127.0.0.1", "port": postgres.port, "user": postgres.user, "password": "${DB_PASSWORD}"}
    config["database" if tap == "tap_meltano" else "dbname"] = url.rpartition("/")[2]
    command = {"run": [str(installed(tap) / "bin/tap-postgres")], "protocol": "singer", "config": config}
    lake.pipeline("db", {"source": {"command": command}, "table": "db.{{ stream }}", "streams": streams})
    lake.env["DB_PASSWORD"] = postgres.password
    return url


def sent(lake, pipeline):
    """The ids that the tap sent in the last crawl."""
    manifest = lake.raw(f"{pipeline}/**/_manifest.json")[-1]
    lines = [line for page in manifest.parent.glob("page-*") for line in page.read_text().splitlines()]
    return sorted(json.loads(line)["id"] for line in lines)


def ids(lake, table):
    return sorted(row["id"] for row in lake.rows(table))


@pytest.mark.parametrize("tap", ["tap_meltano", "tap_pipelinewise"])
def test_a_tap_loads_and_resumes_from_its_state(lake, postgres, tap):
    url = define(lake, postgres, tap, STREAMS)
    lake.tarn("run", "db")
    postgres.query(url, CHANGES)
    assert postgres.password not in lake.tarn("-v", "run", "db").stderr

    assert sent(lake, "db.public_orders") == [2, 3]  # the last of which ties with the bookmark
    orders = sorted(lake.rows("db.public_orders"), key=lambda row: row["id"])
    assert [Decimal(row["total"]) for row in orders] == [Decimal("1.25"), Decimal("2.5"), 3]
    assert (orders[0]["tags"], orders[0]["changed_at"]) == (["a", "b"], datetime(2026, 1, 1, 8, tzinfo=UTC))
    assert ids(lake, "db.public_clicks") == [1, 2, 3, 4]
    assert ids(lake, "db.public_users") == ids(lake, "db.public_user_ids") == [2]
    assert files_with(lake, postgres.password) == []


def test_a_worker_runs_a_tap_into_s3(lake, postgres, queue):
    url = define(lake, postgres, "tap_pipelinewise", {"public_clicks": STREAMS["public_clicks"]})
    worker = queue.worker()
    lake.tarn("run", "db")
    postgres.query(url, CHANGES)
    lake.tarn("run", "db")
    assert lake.column("SELECT id FROM db.public_clicks ORDER BY id") == [1, 2, 3, 4]
    assert [queue.status(run["run_id"])["worker_id"] for run in lake.json("runs")] == [worker.name] * 2
