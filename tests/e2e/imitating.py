"""Runs an example against an imitation of its API on loopback."""

import re
from datetime import UTC, datetime, timedelta

from harness import ROOT

KEY = "CANARY7f3a91"
MARCH = datetime(2024, 3, 1, tzinfo=UTC)
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


def install(name, lake, api, handler):
    """Copies the example, with the imitation's host in its URLs and its limits."""
    folder = ROOT / "examples" / name
    texts = {path.relative_to(folder): path.read_text() for path in folder.rglob("*.yaml")}
    (host,) = set(re.findall(r"\w+://([^/\s]+)", "".join(texts.values())))
    assert f"\n  {host}:" in (folder / "tarn.yaml").read_text()
    for path, text in texts.items():
        lake.write(path, text.replace(f"https://{host}", api.url).replace(host, api.host))
        lake.env |= dict.fromkeys(re.findall(r"\$\{(\w+)\}", text), KEY)
    api.handler = handler


def stamp(time):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")


def table(lake, name):
    return sorted(tuple(row.values()) for row in lake.rows(name))


def on_day(number):
    """With --force, since an API that tells only its present state is refused an old slot."""
    return "--slot", stamp(MARCH + number * DAY), "--force"
