"""No process outlives the one that started it."""

import threading
from pathlib import Path

import pytest
from crawling import define
from harness import wait_for


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("by_timeout", [False, True])
def test_spark_submit_and_what_it_has_started_end_with_the_load(lake, by_timeout):
    pids = lake.folder / "pids"
    script = lake.write(
        "submit", f"#!/bin/sh\nsleep 100 &\necho $$ $! > {pids}.new\nmv {pids}.new {pids}\nwait\n"
    )
    script.chmod(0o755)
    lake.configure(
        {"spark": {"submit": str(script)}, "scheduler": {"run_timeout": "1s" if by_timeout else "1h"}}
    )
    table = {"name": "db.t", "mode": "overwrite"}
    lake.pipeline("p", {"engine": "spark", "source": {"sql": "SELECT 1 AS n"}, "table": table})
    with lake.start("run", "p") as load:
        wait_for(pids.exists)
        if not by_timeout:
            load.kill()
        load.communicate()
    started = pids.read_text().split()
    assert len(started) == 2
    wait_for(lambda: not any(map(is_running, started)))


def test_run_ends_with_a_server_that_is_killed(lake, api):
    released = threading.Event()
    api.handler = lambda request: released.wait(100) and []
    define(lake, api, schedule="@daily")
    try:
        with lake.serve() as server:
            wait_for(lambda: api.requests)
            tasks = Path(f"/proc/{server.process.pid}/task").glob("*/children")
            [run] = [pid for task in tasks for pid in task.read_text().split()]
            server.process.kill()
            server.process.wait()
        wait_for(lambda: not is_running(run))
    finally:
        released.set()
