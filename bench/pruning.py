"""A query for one partition among 10,000 files, against one among 100, however the table was filled."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

from bench.harness import Bench, Lake, Usage, expect_equal

SMALL = 100
LARGE = 10_000
ROWS_IN_FILE = 100
QUERIES = 7  # for each --repeat, spread over the partitions


@dataclass(frozen=True)
class Filling:
    name: str
    files_in_run: int
    shuffled: bool  # so that every run spans the whole range of partitions


FILLINGS = (
    Filling("one load", LARGE, shuffled=True),
    Filling("runs in order", 20, shuffled=False),
    Filling("runs in no order", 20, shuffled=True),
)


def ids_in(shard: int) -> range:
    return range(shard * ROWS_IN_FILE, (shard + 1) * ROWS_IN_FILE)


def fill(folder: Path, files: int, filling: Filling) -> Lake:
    """A table with one file in each partition. It gets no `tarn maintain`."""
    lake = Lake(folder)
    columns = {"id": "long", "shard": "long", "label": "string"}
    table = {"name": "bench.shards", "partition_by": ["shard"], "columns": columns}
    lake.write("pipelines/shards.yaml", {"source": {"files": "*.jsonl"}, "table": table})
    shards = list(range(files))
    if filling.shuffled:
        random.Random(files).shuffle(shards)
    for first in range(0, files, filling.files_in_run):
        with (folder / f"{first}.jsonl").open("w") as source:
            for shard in shards[first : first + filling.files_in_run]:
                for n in ids_in(shard):
                    print(json.dumps({"id": n, "shard": shard, "label": f"row {n}"}), file=source)
        lake.tarn("run", "shards")
        Path(source.name).unlink()
    summary = lake.table("bench.shards").snapshots()[-1].summary
    expect_equal("the table's files and those asked for", summary and summary["total-data-files"], str(files))
    return lake


def ask(lake: Lake, shard: int) -> Usage:
    sql = f"SELECT count(*) AS n, sum(id)::BIGINT AS ids FROM bench.shards WHERE shard = {shard}"
    usage, answer = lake.measure("sql", sql, "--format", "json")
    expect_equal(
        "the answer and the input", json.loads(answer), [{"n": ROWS_IN_FILE, "ids": sum(ids_in(shard))}]
    )
    return usage


def run(bench: Bench) -> None:
    sizes = (SMALL, bench.scaled(LARGE, least=2 * SMALL))
    queries = QUERIES * bench.repeat
    for filling in FILLINGS:
        lakes = {files: fill(bench.scratch / f"{filling.name}, {files}", files, filling) for files in sizes}
        turns = [[ask(lake, n * files // queries) for files, lake in lakes.items()] for n in range(queries)]
        small, large = map(Usage.of, zip(*turns, strict=True))
        bench.report(f"{filling.name}, {sizes[0]:,} files", small.beside(small))
        bench.report(f"{filling.name}, {sizes[1]:,} files", large.beside(small))
        bench.target("at most 3 times the time", large.seconds <= 3 * small.seconds)
