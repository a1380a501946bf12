"""Tarn against itself on ten times the input: in ten times the files, and in one file ten times the size."""

import os
from functools import partial
from pathlib import Path

from bench.harness import MB, Bench, Contender
from bench.load import load_with_tarn
from bench.workloads import EVENTS, TRADES, Workload

FACTOR = 10
ONE_FILE_BYTES = 2_000 * MB
INFERRED = "the same, inferred columns"


def compare(bench: Bench, workload: Workload, sources: dict[str, Path]) -> None:
    """The second source holds the rows of the first, FACTOR times over."""
    small, large = sources
    sums = workload.sums_of_input(sources[small])
    expected = {small: sums} | dict.fromkeys([large, INFERRED], tuple(FACTOR * value for value in sums))
    contenders: dict[str, Contender] = {
        name: partial(load_with_tarn, source, workload.columns) for name, source in sources.items()
    }
    contenders[INFERRED] = partial(load_with_tarn, sources[large], {})

    def check(name: str, files: list[Path]) -> None:
        workload.check(name, files, expected[name], workload.inferred_columns if name == INFERRED else "*")

    outcomes = bench.take_turns(contenders, check)
    seconds = outcomes[large].usage.seconds
    bench.target("at most 11 times the time", seconds <= 11 * outcomes[small].usage.seconds)
    bench.target("under 400 MB", all(outcome.usage.peak_bytes < 400 * MB for outcome in outcomes.values()))


def many_files(bench: Bench) -> None:
    for workload in (TRADES, EVENTS):
        source, links = workload.cached_input(bench), bench.scratch / workload.name
        links.mkdir()
        for file in source.iterdir():
            for copy in range(FACTOR):
                (links / f"{copy}-{file.name}").hardlink_to(file)
        rows = bench.scaled(workload.rows)
        sources = {
            f"{rows:,} {workload.name}": source / "*",
            f"{FACTOR * rows:,} {workload.name}": links / "*",
        }
        compare(bench, workload, sources)


def join(pages: list[Path], folder: Path) -> Path:
    """Writes the pages' records as one JSON Lines file or one array, whichever the pages are."""
    path = folder / f"{len(pages)}-pages{pages[0].suffix}"
    with path.open("wb") as file:
        if path.suffix == ".jsonl":
            file.writelines(page.read_bytes() for page in pages)
        else:
            file.writelines((b"," if n else b"[") + page.read_bytes()[1:-1] for n, page in enumerate(pages))
            file.write(b"]")
        file.flush()
        os.fsync(file)  # or Tarn's own syncs would wait for it
    return path


def one_file(bench: Bench) -> None:
    for workload, form in ((TRADES, "one array"), (EVENTS, "JSON Lines")):
        pages, size = [], 0
        for page in sorted(workload.cached_input(bench).iterdir()):
            if size < bench.scaled(ONE_FILE_BYTES // FACTOR):
                pages.append(page)
                size += page.stat().st_size
        files = [join(pages * copies, bench.scratch) for copies in (1, FACTOR)]
        compare(bench, workload, {f"{form} of {file.stat().st_size / MB:,.1f} MB": file for file in files})
        for file in files:
            file.unlink()
