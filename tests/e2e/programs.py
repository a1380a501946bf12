"""Programs for `source.command`: a few lines of Python, and a Singer tap that plays what it is told."""

import json
import sys
import textwrap
from pathlib import Path

from harness import wait_for

PYTHON = [sys.executable, "-I", "-S"]
SECRET = "s3cr3t-4711-abcdef"


def script(lake, code, name="program.py"):
    """The command that runs it."""
    lake.write(name, "import json, os, subprocess, sys, time\n" + textwrap.dedent(code))
    return [*PYTHON, name]


def has_ended(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def files_with(lake, text):
    return [path for path in lake.folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def stream(name="items", key=("id",), properties=None, **metadata):
    """An entry of a catalog. `_` in the names of its metadata stands for `-`."""
    own = {"table-key-properties": list(key)} | {k.replace("_", "-"): v for k, v in metadata.items()}
    properties = properties or {"id": {"type": "integer"}, "v": {"type": ["null", "string"]}}
    return {
        "stream": name,
        "tap_stream_id": name,
        "schema": {"type": "object", "properties": properties},
        "metadata": [{"breadcrumb": [], "metadata": own}],
    }


def record(stream="items", /, **fields):
    return {"type": "RECORD", "stream": stream, "record": fields}


def state(value):
    return {"type": "STATE", "value": value}


def act(code):
    """A step of the tap that is Python, with its `config` and `state` at hand."""
    return [code]


FAIL = act("sys.exit('the service is down')")
HANG = act("time.sleep(600)")

_TAP = """
    flags = sys.argv[1:]
    files = {flag[2:]: path for flag, path in zip(flags, flags[1:]) if flag.startswith("--")}
    given = {name: json.load(open(path)) for name, path in files.items()}
    config, state = given["config"], given.get("state")
    plan = json.load(open(FOLDER + "/plan.json"))
    catalog = given.get("catalog") or given.get("properties")
    chosen = plan["streams"]
    if catalog:
        chosen = [one for one in catalog["streams"] if one["metadata"][0]["metadata"].get("selected")]
    call = given | {
        "arguments": flags,
        "streams": None if "--discover" in flags else [one["stream"] for one in chosen],
        "mode": os.stat(files["config"]).st_mode & 0o777,
    }
    with open(FOLDER + "/calls.jsonl", "a") as calls:
        calls.write(json.dumps(call) + "\\n")
    if "--discover" in flags:
        print(json.dumps({"streams": plan["streams"]}, indent=2))
        sys.exit()
    for one in chosen:
        key = one["metadata"][0]["metadata"]["table-key-properties"]
        schema = {"stream": one["stream"], "schema": one["schema"], "key_properties": key}
        print(json.dumps({"type": "SCHEMA", **schema}))
    for step in plan["steps"]:
        if isinstance(step, list):
            sys.stdout.flush()
            exec(step[0])
        else:
            print(step if isinstance(step, str) else json.dumps(step))
"""


class Tap:
    """The file `crm` with this tap as its source. The tap's own files are outside the project."""

    def __init__(self, lake):
        self.lake = lake
        self.folder = lake.folder.with_name("tap")
        self.folder.mkdir()
        code = f"import json, os, sys, time\nFOLDER = {str(self.folder)!r}\n{textwrap.dedent(_TAP)}"
        (self.folder / "tap.py").write_text(code)
        self.streams = [stream()]
        self.plays()
        self.define()

    def define(self, command=None, **keys):
        command = {"run": [*PYTHON, str(self.folder / "tap.py")], "protocol": "singer"} | (command or {})
        self.lake.pipeline("crm", {"source": {"command": command}, "table": "crm.{{ stream }}"} | keys)

    def plays(self, *steps):
        """What follows its schemas, whichever stream is selected: messages, lines of text, and acts."""
        (self.folder / "plan.json").write_text(json.dumps({"streams": self.streams, "steps": steps}))

    def run(self, *steps, name="crm", options=(), status=0):
        self.plays(*steps)
        return self.lake.tarn("run", name, *options, status=status)

    def calls(self):
        file = self.folder / "calls.jsonl"
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []

    def discoveries(self):
        return sum(call["streams"] is None for call in self.calls())

    def states(self):
        """That each sync was given."""
        return [call.get("state") for call in self.calls() if call["streams"] is not None]

    def values(self, table="crm.items"):
        """Sorted pairs of `id` and `v`."""
        return sorted((row["id"], row["v"]) for row in self.lake.rows(table))

    def kill_once(self, condition, *steps):
        self.plays(*steps, HANG)
        with self.lake.start("run", "crm") as process:
            try:
                wait_for(condition)
            finally:
                process.kill()
