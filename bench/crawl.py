"""Trades from a paged loopback API to a committed Iceberg table, as whole processes, beside dlt."""

import os
import re
import socketserver
import threading
import time
from functools import partial
from pathlib import Path

from pyiceberg.table import StaticTable

from bench import make_workload
from bench.harness import (
    CORES,
    HERE,
    Bench,
    Contender,
    Lake,
    Outcome,
    Usage,
    data_files,
    expect_equal,
    measure,
    size_of,
    version_in,
)
from bench.workloads import TRADES

CONCURRENCY = 4
FLOOR = "the pages' writes and syncs alone"
DLT_FILE_ROWS = 100_000  # dlt's normalizer takes a file at a time, so each core needs several


class PageServer(socketserver.ThreadingTCPServer):
    """Answers `?page=N` with the Nth page or an empty one, in one write of bytes made beforehand."""

    daemon_threads = True

    def __init__(self, pages: list[bytes]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        self.answers = [head % len(page) + page for page in [*pages, b"[]"]]
        self.busy_seconds = 0.0
        self.requests = 0


class Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    server: PageServer

    def handle(self) -> None:
        answers = self.server.answers
        while asked := re.search(rb"page=(\d+)", self.rfile.readline()):
            start = time.thread_time()
            while self.rfile.readline().strip():
                pass
            self.wfile.write(answers[min(int(asked[1]), len(answers)) - 1])
            self.server.busy_seconds += time.thread_time() - start
            self.server.requests += 1


def crawl_with_tarn(url: str, pages: list[bytes], concurrency: int, folder: Path) -> Outcome:
    lake = Lake(folder)
    http = {"url": f"{url}/trades", "paginate": {"type": "page"}, "concurrency": concurrency}
    table = {"name": "bench.trades", "columns": TRADES.columns}
    lake.write("pipelines/trades.yaml", {"source": {"http": http}, "table": table})
    usage = lake.run("trades")

    [raw] = lake.table("scraper.signals").scan().to_arrow()["s3_path"].to_pylist()
    landed = [file.read_bytes() for file in sorted(Path(raw.removeprefix("file://")).glob("page-*"))]
    expect_equal(
        "the signalled raw pages and those served", [page for page in landed if page != b"[]"], pages
    )
    return Outcome(usage, data_files(lake.table("bench.trades")))


def only_land(pages: list[bytes], folder: Path) -> Outcome:
    """The least that it takes to make each page durable under its name before the next."""
    folder.mkdir()
    listing = os.open(folder, os.O_RDONLY)
    start = time.perf_counter()
    for number, page in enumerate(pages):
        with (folder / "pending").open("wb", buffering=0) as file:
            file.write(page)
            os.fsync(file)
        (folder / "pending").rename(folder / str(number))
        os.fsync(listing)
    os.close(listing)
    return Outcome(Usage(time.perf_counter() - start), [])


def dlt_variables(folder: Path) -> dict[str, str]:
    return {
        "HOME": str(folder),
        "DLT_DATA_DIR": str(folder / "state"),
        "DLT_PROJECT_DIR": str(folder),
        "RUNTIME__DLTHUB_TELEMETRY": "false",
        "AWS_EC2_METADATA_DISABLED": "true",
        "DATA_WRITER__DISABLE_COMPRESSION": "true",
        "DATA_WRITER__BUFFER_MAX_ITEMS": str(DLT_FILE_ROWS // 5),
    }


def crawl_with_dlt(environment: Path, form: str, url: str, rows: int, folder: Path) -> Outcome:
    variables = dlt_variables(folder)
    if form == "records" and rows > DLT_FILE_ROWS:  # otherwise a pool of processes only costs its start
        variables["NORMALIZE__WORKERS"] = str(CORES)
        variables["SOURCES__DATA_WRITER__FILE_MAX_ITEMS"] = str(DLT_FILE_ROWS)
    folder.mkdir()
    job = [HERE / "peers/dlt_job.py", form, url, folder]
    usage, _ = measure([environment / "bin/python", "-I", *map(str, job)], variables)
    table = StaticTable.from_metadata(str(max(folder.glob("bench/trades/metadata/*.metadata.json"))))
    return Outcome(usage, data_files(table))


def compare(bench: Bench, rows: int, repeat: int, concurrencies: list[int]) -> None:
    """The target is judged at the first of the concurrencies."""
    source = bench.scratch / "input"
    make_workload.write(TRADES.name, rows, source)
    inputs = sorted(source.iterdir())
    pages = [file.read_bytes() for file in inputs]
    expected = TRADES.sums_of_input(source / "*")
    bench.report("input", f"{rows:,} rows, {size_of(inputs)}")

    def check(name: str, files: list[Path]) -> None:
        if name != FLOOR:
            TRADES.check(name, files, expected)

    with PageServer(pages) as server:
        contenders: dict[str, Contender] = {
            f"Tarn, concurrency {at_once}": partial(crawl_with_tarn, server.url, pages, at_once)
            for at_once in concurrencies
        }
        contenders[FLOOR] = partial(only_land, pages)
        if slow := bench.slow_peers:
            dlt = f"dlt {version_in(slow.dlt, 'dlt')}"
            contenders[dlt] = partial(crawl_with_dlt, slow.dlt, "records", server.url, rows)
            contenders[f"{dlt}, handed Arrow tables"] = partial(
                crawl_with_dlt, slow.dlt, "arrow", server.url, rows
            )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            outcomes = bench.take_turns(contenders, check, repeat)
        finally:
            server.shutdown()
    bench.report("the server's own work", f"{server.busy_seconds / server.requests * 1000:.3f} ms a request")
    if slow:
        speed = outcomes[dlt].usage.seconds / next(iter(outcomes.values())).usage.seconds
        bench.target(f"at least 20 times as fast as dlt, at concurrency {concurrencies[0]}", speed >= 20)


def large(bench: Bench) -> None:
    compare(bench, bench.scaled(1_000_000), bench.repeat, [CONCURRENCY, 1])


def tiny(bench: Bench) -> None:
    compare(bench, 10, 3 * bench.repeat, [1])  # a short time is a noisy one
