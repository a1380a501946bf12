"""What the benchmarks share: a project folder driven through the real binary, and the report."""

import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
from pyiceberg.table import StaticTable, Table

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"
TARN = Path(os.environ.get("TARN", BUILD / "bin/tarn")).resolve()
MB = 1_000_000
CORES = len(os.sched_getaffinity(0))


class BenchError(Exception):
    """A run failed or gave a wrong result, so its figures mean nothing."""


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int = 0  # known only of a whole process

    @staticmethod
    def of(runs: Sequence["Usage"]) -> "Usage":
        """The median time and the highest peak."""
        return Usage(statistics.median(run.seconds for run in runs), max(run.peak_bytes for run in runs))

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s" + (f", peak {self.peak_bytes / MB:.0f} MB" if self.peak_bytes else "")

    def beside(self, base: "Usage") -> str:
        return f"{self.seconds / base.seconds:6.2f}×  {self}"


@dataclass
class Outcome:
    """What a load cost, and the Parquet files that it left."""

    usage: Usage
    files: list[Path]
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.size = sum(file.stat().st_size for file in self.files)


type Contender = Callable[[Path], Outcome]  # loads into a folder that does not exist yet


@dataclass(frozen=True)
class SlowPeers:
    """The environments of the peers that have their own."""

    dlt: Path  # which has the readers of databases too
    spark: Path
    jars: Path
    singer_target: Path
    debezium: Path


@dataclass
class Bench:
    """One benchmark's settings and verdict."""

    data: Path
    scratch: Path
    scale: float
    repeat: int
    slow_peers: SlowPeers | None
    failed: bool = False

    def scaled(self, size: int, least: int = 1) -> int:
        return max(round(size * self.scale), least)

    def report(self, label: str, figure: object) -> None:
        print(f"  {label:<36}{figure}", flush=True)

    def take_turns(
        self, contenders: Mapping[str, Contender], check: Callable[[str, list[Path]], None], repeat: int = 0
    ) -> dict[str, Outcome]:
        """Runs each in turn, checking every output, and reports their medians as multiples of the first's."""
        runs: dict[str, list[Usage]] = {name: [] for name in contenders}
        outcomes = {}
        for _ in range(repeat or self.repeat):
            for name, contender in contenders.items():
                os.sync()  # so that none waits for what the one before left unwritten
                # Nothing is deleted between turns: ext4 can be slow to create files among fresh deletions.
                outcome = outcomes[name] = contender(Path(tempfile.mkdtemp(dir=self.scratch)) / "turn")
                check(name, outcome.files)
                runs[name].append(outcome.usage)
                outcome.usage = Usage.of(runs[name])
        first = next(iter(outcomes.values()))
        for name, outcome in outcomes.items():
            written = f", wrote {outcome.size / MB:,.1f} MB" if outcome.files else ""
            self.report(name, outcome.usage.beside(first.usage) + written)
        return outcomes

    def target(self, text: str, met: bool) -> None:
        if self.scale != 1:
            self.report("target, not judged at this scale", text)
            return
        self.report("target met" if met else "target MISSED", text)
        self.failed |= not met

    def fail(self, reason: str) -> None:
        self.report("FAILED", reason)
        self.failed = True


def execute(command: Sequence[str | Path], variables: Mapping[str, str] | None = None) -> str:
    """The command's output. It inherits no variable, so no proxy comes between it and a loopback server."""
    done = subprocess.run(command, env=variables or {}, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BenchError(f"{' '.join(map(str, command))} ended with {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def measure(command: Sequence[str | Path], variables: Mapping[str, str] | None = None) -> tuple[Usage, str]:
    """What a whole process uses from its start to its exit, and its output."""
    printed = execute([sys.executable, "-I", "-S", HERE / "launcher.py", *command], variables)
    output, _, figures = printed.removesuffix("\n").rpartition("\n")
    seconds, peak_bytes = figures.split()
    return Usage(float(seconds), int(peak_bytes)), output


def version_in(environment: Path, package: str) -> str:
    program = f"from importlib.metadata import version; print(version({package!r}))"
    return execute([environment / "bin/python", "-I", "-c", program]).strip()


class Lake:
    def __init__(self, folder: Path, variables: Mapping[str, str] | None = None) -> None:
        self.folder, self.variables = folder, variables or {}
        (folder / "pipelines").mkdir(parents=True, exist_ok=True)

    def write(self, name: str, settings: dict[str, Any]) -> None:
        (self.folder / name).write_text(json.dumps(settings))  # JSON is YAML

    def run(self, pipeline: str, *options: str) -> Usage:
        return self.measure("run", pipeline, *options)[0]

    def measure(self, *arguments: str) -> tuple[Usage, str]:
        return measure([TARN, "-C", self.folder, *arguments], self.variables)

    def tarn(self, *arguments: str) -> str:
        return execute([TARN, "-C", self.folder, *arguments], self.variables)

    @contextmanager
    def serve(self) -> Iterator[tuple[str, int]]:
        """`tarn serve` on a free loopback port: its HOST:PORT, and its process id."""
        command = [str(TARN), "-C", str(self.folder), "--quiet", "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(command, env=self.variables, stdout=subprocess.PIPE, text=True) as process:
            try:
                line = process.stdout.readline() if process.stdout else ""
                if not line.startswith("Serving "):
                    raise BenchError("tarn serve did not start")
                yield line.strip().removeprefix("Serving http://"), process.pid
            finally:
                process.terminate()

    def table(self, name: str, ref: str = "main") -> Table:
        """The table as PyIceberg opens it, so that no result is checked by Tarn itself."""
        return StaticTable.from_metadata(
            json.loads(self.tarn("describe", name, "--ref", ref, "--json"))["metadata_location"]
        )


def connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": CORES, "autoinstall_known_extensions": False})


def query(sql: str) -> list[tuple[Any, ...]]:
    with connect() as database:
        return database.execute(sql).fetchall()


def quoted(path: Path | str) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def data_files(table: Table) -> list[Path]:
    return [Path(task.file.file_path.removeprefix("file://")) for task in table.scan().plan_files()]


def parquet(files: Sequence[Path]) -> str:
    """SQL for the files' rows."""
    return f"read_parquet([{', '.join(map(quoted, files))}], hive_partitioning = false)"


def size_of(files: Sequence[Path]) -> str:
    return f"{sum(file.stat().st_size for file in files) / MB:,.1f} MB in {len(files):,} file(s)"


def expect_equal(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise BenchError(f"{what} disagree: found {found!s:.300}, expected {expected!s:.300}")


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{CORES} cores of {model[1] if model else platform.machine()}, load {os.getloadavg()[0]:.1f}"
