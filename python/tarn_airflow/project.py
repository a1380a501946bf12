"""A project folder, as the `tarn` binary reports and runs it."""

import json
import logging
import os
import subprocess
import tempfile
from collections import deque
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from tarn_airflow.timetable import SlotTimetable

BAD_USAGE = 2
POSTPONED = 75

log = logging.getLogger(__name__)


class TarnError(Exception):
    """A command has ended with a status other than 0."""

    def __init__(self, status: int, message: str, output: str = "") -> None:
        super().__init__(status, message, output)
        self.status, self.message, self.output = status, message, output

    def __str__(self) -> str:
        return f"tarn ended with status {self.status}: {self.message}"


@dataclass(frozen=True)
class Pipeline:
    """What a DAG must know of a pipeline file. Of a broken one, only the first three are known."""

    name: str
    file: str  # its own name, unless it is a stream
    error: str | None = None
    description: str | None = None
    timetable: SlotTimetable | None = None
    start: datetime | None = None
    catchup: bool = False
    paused: bool = False
    loads: bool = True
    tables: tuple[str, ...] = ()  # that its runs load; for a leader, those of its streams
    is_chain: bool = False  # each crawl goes on from the one before
    is_by_slot: bool = False
    parent: str | None = None
    inputs: tuple[str, ...] = ()
    awaits_discovery: bool = False  # it stands for a file whose source has not yet named its streams
    leader: str | None = None  # the pipeline of its file, whose runs crawl and load it
    is_leader: bool = False

    @property
    def is_continuous(self) -> bool:
        """Its schedule is `@every`, whose slots only say when to look."""
        return bool(self.timetable and self.timetable.schedule.period)

    @property
    def timing(self) -> tuple[object, ...]:
        """Streams share a DAG if this is the same."""
        return (self.timetable and self.timetable.serialize(), self.start, self.catchup, self.paused)


def _pipeline(row: dict[str, Any], rows: list[dict[str, Any]]) -> Pipeline:
    name, file = row["pipeline"], row["file"]
    if not row["valid"]:
        return Pipeline(name, file, row["error"])
    timetable = None
    if row["schedule"]:
        try:
            timetable = SlotTimetable(
                row["schedule"], row["timezone"], timedelta(seconds=row["delay_seconds"])
            )
        except KeyError as error:  # Python may have an older list of time zones than Tarn.
            return Pipeline(name, file, str(error))
    loaded = [one for one in rows if one.get("leader") == name] if row["is_leader"] else [row]
    return Pipeline(
        name,
        file,
        description=row["description"] or None,
        timetable=timetable,
        start=datetime.fromisoformat(row["start"]) if row["start"] else None,
        catchup=row["catchup"],
        paused=row["paused"],
        loads=bool(row["table"]) or row["is_leader"],
        tables=tuple(sorted({one["table"] for one in loaded if one["table"]})),
        is_chain=row["incremental"] or row["source"] == "files",
        is_by_slot=row["by_slot"],
        parent=row["parent"] or None,
        inputs=tuple(row["inputs"]),
        awaits_discovery=row["awaits_discovery"],
        leader=row["leader"],
        is_leader=row["is_leader"],
    )


class Project:
    """`tarn` is the binary: by default the one that the variable TARN names, or else the one on PATH."""

    def __init__(self, folder: str | os.PathLike[str], tarn: str | os.PathLike[str] | None = None) -> None:
        self.folder = os.path.abspath(folder)
        self.tarn = os.fspath(tarn or os.environ.get("TARN") or "tarn")
        self._running: subprocess.Popen[str] | None = None

    def __repr__(self) -> str:
        # Airflow stores this text, and makes a new version of the DAG whenever it changes.
        return f"Project({self.folder!r}, {self.tarn!r})"

    def pipelines(self) -> dict[str, Pipeline]:
        """Reads the files, and calls no source. Raises TarnError only if the whole project is broken."""
        rows = self.report("validate")
        return {row["pipeline"]: _pipeline(row, rows) for row in rows}

    def report(self, *arguments: str) -> Any:
        """As `call`, for a command that prints its findings and then fails if any is bad."""
        try:
            return self.call(*arguments)
        except TarnError as error:
            if not error.output:
                raise
            return json.loads(error.output)

    def call(self, *arguments: str) -> Any:
        """Runs a command, logs its messages as they come, and returns the JSON that it printed."""
        command = [self.tarn, "-C", self.folder, *arguments, "--json"]
        log.info("Running %s", " ".join(command))
        last_lines: deque[str] = deque(maxlen=5)
        with (
            tempfile.TemporaryFile() as stdout,
            subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE, errors="replace"
            ) as process,
        ):
            self._running = process
            try:
                for line in process.stderr or ():
                    last_lines.append(line.rstrip())
                    log.info("%s", last_lines[-1])
                status = process.wait()
            finally:
                self.stop()
            stdout.seek(0)
            output = stdout.read().decode()
        if status:
            raise TarnError(status, "\n".join(last_lines), output)
        return json.loads(output)

    def stop(self) -> None:
        """Kills the command that is running, if any. That is safe: the next attempt resumes at the page."""
        if self._running:
            self._running.kill()
            self._running = None
