"""The way to back up and restore that docs/reliability.md gives, run as it is written there."""

import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from crawling import records, sent
from feed import FORGET_AT_ONCE, Feed, slot
from harness import ROOT, SANITIZER_SETTINGS, TARN, Lake

SECTION = (ROOT / "docs/reliability.md").read_text().split("\n## Backing up\n")[1].split("\n## ")[0]
BACK_UP, RESTORE = re.findall(r"```sh\n(.*?)```", SECTION, re.DOTALL)


def shell(script, folder):
    env = {"PATH": f"{Path(TARN).parent}:/usr/bin:/bin", **SANITIZER_SETTINGS}
    subprocess.run(["sh", "-ec", script], cwd=folder, env=env, check=True, timeout=120)


def restore(lake, place):
    archive = lake.folder.with_name("lake.tar.gz")
    if place != ".":
        shutil.rmtree(lake.folder)
    folder = lake.folder.parent / place
    folder.mkdir(exist_ok=True)
    archive.rename(folder / archive.name)
    shell(RESTORE, folder)
    return Lake(folder / "lake")


@pytest.fixture
def feed(lake, api):
    lake.configure(FORGET_AT_ONCE)
    feed = Feed(lake, api, columns={"id": "long"}, max_rejects=1)
    feed.run(1, records(1, "two"), records(3))
    return feed


@pytest.mark.parametrize("place", [".", "elsewhere"])
def test_restored_lake_is_as_it_was_and_goes_on(feed, api, place):
    feed.lake.tarn("branch", "side")
    feed.run(2, records(4), options=["--branch", "side"])
    history = feed.lake.json("log")
    shell(BACK_UP, feed.lake.folder.parent)
    with feed.lake.serve("--no-scheduler") as server:
        feed.run(3, records(99))
        feed.lake.tarn("maintain")
        server.process.kill()  # which leaves a log that is newer than the archive's database
        server.process.wait()

    feed.lake = restore(feed.lake, place)
    assert feed.values("id") == [1, 3]
    assert len(feed.rejects("record")) == 1
    assert feed.lake.json("log")[-len(history) :] == history
    api.requests.clear()
    feed.run(1)
    feed.lake.tarn("merge", "side")
    feed.replay()
    assert (feed.values("id"), api.requests) == ([1, 3, 4], [])
    feed.run(3, records(5))
    assert feed.values("id") == [1, 3, 4, 5]
    feed.lake.tarn("verify")


@pytest.mark.parametrize("place", [".", "elsewhere"])
def test_snapshot_of_a_running_crawl_resumes_at_its_page(feed, api, place):
    api.serve_pages(records(4), records(5), records(6))
    serve = api.handler

    # A stopped process stands in for a snapshot of the file system: its database is open, with a live log.
    def back_up_at_third_page(request):
        if request.query["page"] == "3":
            process.send_signal(signal.SIGSTOP)
            try:
                shell(BACK_UP, feed.lake.folder.parent)
            finally:
                process.send_signal(signal.SIGCONT)
        return serve(request)

    api.handler = back_up_at_third_page
    with feed.lake.start("run", "items", "--slot", slot(2)) as process:
        error = process.communicate(timeout=120)[1]
    assert process.returncode == 0, error

    feed.lake = restore(feed.lake, place)
    assert feed.values("id") == [1, 3]
    api.requests.clear()
    feed.run(2, records(-1), records(-2), records(6))
    assert sent(api, "page") == ["3", "4"]
    assert feed.values("id") == [1, 3, 4, 5, 6]
    feed.lake.tarn("verify")
