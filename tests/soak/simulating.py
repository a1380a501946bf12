"""Drives the simulation of tests/simulation, and has PyIceberg read the lakes that it shows."""

import json
import os
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from harness import ROOT
from pyiceberg.table import StaticTable

SIMULATION = os.environ.get("TARN_SIMULATION", ROOT / "build/bin/tarn_simulation")


@dataclass
class Outcome:
    failures: list = field(default_factory=list)
    tally: Counter = field(default_factory=Counter)
    sweep: int = 0

    def fail(self, line, problem):
        seed = f"tarn_simulation --trace --seed {line['seed']}" if "seed" in line else "with no fault"
        self.failures.append(": ".join(filter(None, [seed, line.get("schedule"), problem])))


def simulate(program=SIMULATION, **options):
    """Keyword arguments are the program's options."""
    outcome = Outcome()
    command = [program, *(f"--{name.replace('_', '-')}={value}" for name, value in options.items())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for line in map(json.loads, process.stdout):
            if "tables" in line:
                witness(line, outcome)
                print(file=process.stdin, flush=True)
            elif "broken" in line:
                outcome.fail(line, line["broken"])
            else:
                outcome.sweep = line["sweep"]
                outcome.tally.update(line["tally"])
    assert process.returncode == 0 or outcome.failures, f"{command} ended with {process.returncode}"
    return outcome


def as_text(value):
    """As the simulation prints it."""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%M:%SZ}"
    return "null" if value is None else str(value)


def witness(line, outcome):
    """Promise 5. The simulation has already compared the rows that it shows with its model."""
    outcome.tally["lakes read by PyIceberg"] += 1
    for table in line["tables"]:
        try:
            found = StaticTable.from_metadata(table["metadata"]).scan().to_arrow().to_pylist()
            rows = sorted(" ".join(as_text(row[column]) for column in table["columns"]) for row in found)
        except Exception as error:  # the seed must be reported, whatever went wrong
            rows = repr(error)
        outcome.tally["tables read by PyIceberg"] += 1
        if rows != table["rows"]:
            outcome.fail(line, f"promise 5: PyIceberg reads {rows}, and Tarn {table['rows']}")
