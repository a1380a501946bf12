"""Changed rows, scattered over the whole table, merged into it by key."""

import shutil
from pathlib import Path

import pyiceberg

from bench.changes import INTEGERS, SUMS, TABLE, UUIDS, Changes, MergingLake
from bench.harness import MB, Bench, Outcome, Usage, expect_equal, query, quoted, version_in
from bench.peers.upserts import SPARK_WARM_UP_ROUNDS, pyiceberg_upsert, spark_merge

ROWS = 10_000_000
HUGE = 100_000_000
FEW = 1_000
MANY = 100_000
MERGES = 1_000


def merge_with_tarn(bench: Bench, folder: Path, changes: Changes) -> tuple[Usage, int]:
    """What a round takes, and the most bytes that one writes."""
    lake = MergingLake(folder, changes.key)
    bench.report(
        "Tarn, the first load", f"{lake.merge(changes.files[0])}, wrote {lake.newly_written() / MB:,.1f} MB"
    )
    runs = [(lake.merge(file), lake.newly_written()) for file in changes.files[1:]]
    changes.check("Tarn", lake.table(TABLE))
    usage, written = Usage.of([run for run, _ in runs]), max(size for _, size in runs)
    bench.report("Tarn, a merge", f"{usage}, wrote at most {written / MB:,.2f} MB")
    return usage, written


def report_peer(bench: Bench, name: str, seconds: float, tarn: Usage) -> float:
    bench.report(name, Usage(seconds).beside(tarn))
    return seconds / tarn.seconds


def few(bench: Bench) -> None:
    rows, changed = bench.scaled(ROWS), bench.scaled(FEW)
    for key in INTEGERS, UUIDS:
        bench.report(key.name, f"{changed:,} rows into {rows:,}")
        folder = bench.scratch / key.type
        changes = Changes.generate(folder, key, rows, changed, SPARK_WARM_UP_ROUNDS + bench.repeat)
        tarn, written = merge_with_tarn(bench, folder / "tarn", changes)
        bench.target("under 1 MB written", written < MB)
        seconds = pyiceberg_upsert(folder / "pyiceberg", changes)
        ratio = report_peer(bench, f"PyIceberg {pyiceberg.__version__}", seconds, tarn)
        bench.target("at least 20 times as fast as PyIceberg", ratio >= 20)
        if slow := bench.slow_peers:
            seconds = spark_merge(slow, folder / "spark", changes)
            ratio = report_peer(bench, f"Spark {version_in(slow.spark, 'pyspark')}", seconds, tarn)
            bench.target("at least 3 times as fast as Spark", ratio >= 3)


def many(bench: Bench) -> None:
    rows, changed = bench.scaled(ROWS), bench.scaled(MANY)
    bench.report(INTEGERS.name, f"{changed:,} rows into {rows:,}")
    changes = Changes.generate(bench.scratch / "input", INTEGERS, rows, changed, bench.repeat)
    tarn, _ = merge_with_tarn(bench, bench.scratch / "tarn", changes)
    seconds = pyiceberg_upsert(bench.scratch / "pyiceberg", changes)
    ratio = report_peer(bench, f"PyIceberg {pyiceberg.__version__}", seconds, tarn)
    bench.target("under 500 MB", tarn.peak_bytes < 500 * MB)
    bench.target("at least 5 times as fast as PyIceberg", ratio >= 5)


def huge(bench: Bench) -> None:
    rows, changed = bench.scaled(HUGE), bench.scaled(FEW)
    for key in INTEGERS, UUIDS:
        bench.report(key.name, f"{changed:,} rows into {rows:,}")
        folder = bench.scratch / key.type
        changes = Changes.generate(folder, key, rows, changed, bench.repeat)
        tarn, _ = merge_with_tarn(bench, folder / "tarn", changes)
        bench.target("a merge under 500 MB", tarn.peak_bytes < 500 * MB)
        shutil.rmtree(folder)  # gigabytes


def decay(bench: Bench) -> None:
    rows, changed, merges = bench.scaled(ROWS), bench.scaled(FEW), bench.scaled(MERGES)
    bench.report(INTEGERS.name, f"{merges:,} merges of {changed:,} rows into {rows:,}")
    changes = Changes.generate(bench.scratch / "input", INTEGERS, rows, changed, merges)
    merged = MergingLake(bench.scratch / "merged", INTEGERS)
    merged.merge(changes.files[0])
    merged.newly_written()
    runs = [merged.merge(file) for file in changes.files[1:]]
    changes.check("Tarn", merged.table(TABLE))
    bench.report(
        "a merge", f"{Usage.of(runs)}, wrote {merged.newly_written() / merges / MB:.2f} MB on average"
    )
    bench.report("the slowest", max(runs, key=lambda run: run.seconds))

    result = bench.scratch / "result.parquet"
    query(f"COPY ({changes.merged()}) TO {quoted(result)}")
    fresh = MergingLake(bench.scratch / "fresh", INTEGERS)
    fresh.merge(result)
    sums = ",".join(map(str, query(f"SELECT {SUMS} FROM {quoted(result)}")[0]))

    def scan(lake: MergingLake) -> Outcome:
        usage, printed = lake.measure("sql", f"SELECT {SUMS} FROM {TABLE}", "--format", "csv")
        expect_equal("a scan's and the expected sums", printed.splitlines()[1], sums)
        return Outcome(usage, [])

    scans = {
        "a scan of a fresh table": lambda _: scan(fresh),
        "a scan after the merges": lambda _: scan(merged),
    }
    before, after = bench.take_turns(scans, lambda *_: None, repeat=3 * bench.repeat).values()
    bench.target("at most 1.5 times as long", after.usage.seconds <= 1.5 * before.usage.seconds)
