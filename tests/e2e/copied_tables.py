"""What the tests of each kind of database have in common."""

import json
import signal

from harness import wait_for


def define(lake, database, table=None, **source):
    """The pipeline `shop`, whose tables go to shop.NAME."""
    name = "shop.result" if "query" in database else "shop.{{ stream }}"
    lake.pipeline(
        "shop", {"source": {"database": database, **source}, "table": {"name": name, **(table or {})}}
    )


def rows_by_id(lake, table):
    return sorted(lake.rows(table), key=lambda row: row["id"])


def ids(lake, table):
    return [row["id"] for row in rows_by_id(lake, table)]


def assert_columns(lake, table, expected):
    """`expected` has each column's type and its values, in the order of `id`. Unfit marks one that is so."""
    schema, rows = lake.iceberg(table).schema(), rows_by_id(lake, table)
    found = {}
    for name in expected:
        unfit = [json.loads(row.get("_unfit") or "{}").get(name) for row in rows]
        assert all(row[name] is None for row, text in zip(rows, unfit, strict=True) if text is not None)
        values = [row[name] if text is None else Unfit(text) for row, text in zip(rows, unfit, strict=True)]
        found[name] = (str(schema.find_field(name).field_type), values)
    assert {name: one for name, one in found.items() if one != expected[name]} == {}


class Unfit:
    def __init__(self, text):
        self.text = text

    def __eq__(self, other):
        return isinstance(other, Unfit) and self.text == other.text

    def __repr__(self):
        return f"Unfit({self.text!r})"


def kill_in_mid_copy(lake, ranges=2):
    """Kills a run of `shop` once it has copied that many ranges."""

    def copied():
        files = (lake.folder / "warehouse/raw").glob("**/_ranges/*.json")
        return sum(b'"receipt"' in file.read_bytes() for file in files) >= ranges

    with lake.start("run", "shop") as process:
        try:
            wait_for(lambda: process.poll() is not None or copied())
        finally:
            process.kill()
        assert process.wait() == -signal.SIGKILL, process.stderr.read()


def assert_nowhere(lake, secret, *printed):
    assert not [text for text in printed if secret in text]
    files = [path for path in lake.folder.rglob("*") if path.is_file() and path.parent.name != "pipelines"]
    assert not [path for path in files if secret.encode() in path.read_bytes()]
