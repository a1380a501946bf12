"""Trades from a Singer tap to a committed Iceberg table, beside a Singer target that writes Parquet."""

import json
import shlex
from functools import partial
from pathlib import Path

from bench import make_workload
from bench.harness import MB, Bench, Contender, Lake, Outcome, data_files, measure, size_of
from bench.workloads import TRADES

ROWS = 1_000_000
STATE_EVERY = 10_000  # as in Meltano's SDK
TYPES = {"id": "integer", "time": "integer", "isBuyerMaker": "boolean", "isBestMatch": "boolean"}
TYPES |= dict.fromkeys(("price", "qty", "quoteQty"), "string")
TARGET = "target-parquet"
TARGET_COLUMNS = """id, price::DECIMAL(18,8) AS price, qty::DECIMAL(18,8) AS qty, epoch_ms(time) AS time,
    quoteQty::DECIMAL(18,8) AS quote_qty, isBuyerMaker AS is_buyer_maker, isBestMatch AS is_best_match"""
# It prints files that were made beforehand, so that the time is the receiver's.
TAP = """#!/bin/sh
case "$*" in
  *--discover*) exec /bin/cat "${0%/*}/catalog.json" ;;
  *) exec /bin/cat "${0%/*}/messages.jsonl" ;;
esac
"""


def write_tap(pages: Path, folder: Path) -> Path:
    folder.mkdir()
    schema = {"type": "object", "properties": {name: {"type": kind} for name, kind in TYPES.items()}}
    stream = {"stream": "trades", "schema": schema, "key_properties": ["id"]}
    entry = {**stream, "tap_stream_id": "trades", "replication_key": "id"}
    (folder / "catalog.json").write_text(json.dumps({"streams": [entry]}))
    trades = (trade for page in sorted(pages.iterdir()) for trade in json.loads(page.read_bytes()))
    with (folder / "messages.jsonl").open("w") as messages:
        print(json.dumps({"type": "SCHEMA", **stream}), file=messages)
        for number, trade in enumerate(trades, 1):
            print(json.dumps({"type": "RECORD", "stream": "trades", "record": trade}), file=messages)
            if number % STATE_EVERY == 0:
                print(json.dumps({"type": "STATE", "value": {"id": trade["id"]}}), file=messages)
    tap = folder / "tap"
    tap.write_text(TAP)
    tap.chmod(0o755)
    return tap


def load_with_tarn(tap: Path, folder: Path) -> Outcome:
    lake = Lake(folder)
    command = {"run": [str(tap)], "protocol": "singer"}
    lake.write("pipelines/tap.yaml", {"source": {"command": command}, "table": "bench.trades"})
    return Outcome(lake.run("tap"), data_files(lake.table("bench.trades")))


def load_with_target(environment: Path, tap: Path, folder: Path) -> Outcome:
    folder.mkdir()
    config = folder / "config.json"
    config.write_text(json.dumps({"destination_path": str(folder), "disable_collection": True}))
    target = shlex.join([str(environment / "bin/target-parquet"), "--config", str(config)])
    usage, _ = measure(["/bin/sh", "-c", f"{shlex.quote(str(tap))} | {target}"])
    return Outcome(usage, sorted(folder.glob("*.parquet")))


def run(bench: Bench) -> None:
    rows, pages = bench.scaled(ROWS), bench.scratch / "input"
    make_workload.write(TRADES.name, rows, pages)
    expected = TRADES.sums_of_input(pages / "*")
    tap = write_tap(pages, bench.scratch / "tap")
    bench.report("input", f"{rows:,} records, {size_of([tap.with_name('messages.jsonl')])}")

    def check(name: str, files: list[Path]) -> None:
        TRADES.check(name, files, expected, TRADES.inferred_columns if name == "Tarn" else TARGET_COLUMNS)

    contenders: dict[str, Contender] = {"Tarn": partial(load_with_tarn, tap)}
    if slow := bench.slow_peers:
        contenders[TARGET] = partial(load_with_target, slow.singer_target, tap)
    outcomes = bench.take_turns(contenders, check)
    tarn = outcomes["Tarn"].usage
    bench.target("under 400 MB", tarn.peak_bytes < 400 * MB)
    if slow:
        bench.target(
            f"at least 10 times as fast as {TARGET}", outcomes[TARGET].usage.seconds >= 10 * tarn.seconds
        )
