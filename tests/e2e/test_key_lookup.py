"""Merges into files that are large enough to have a key index."""

import random
import uuid
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from damaging import flip, follow_verify
from feed import path_of

ROWS = 30_000
TABLE = "shop.items"


def guid(n):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, str(n)))


# The key's columns, each with its type and its value in the row of a number.
KEYS = {
    "in order": {"id": ("long", lambda n: n)},
    "scattered": {"id": ("int", lambda n: n * 7919 % 100_003 - 50_000)},
    "uuid": {"id": ("uuid", guid)},
    "text": {"id": ("string", guid)},
    "decimal": {"id": ("decimal(30,2)", lambda n: Decimal(n - 500) / 100)},
    "double": {"id": ("double", lambda n: n / 4)},
    "two": {
        "day": ("date", lambda n: date(2026, 1, 1) + timedelta(n % 7)),
        "id": ("string", lambda n: str(n // 7)),
    },
}


class Inbox:
    """Keeps in `expected` each number's greatest (version, load)."""

    def __init__(self, lake, key, **table):
        self.lake, self.key, self.loads, self.expected = lake, key, 0, {}
        self.declare(**table)

    def declare(self, **table):
        columns = {name: type for name, (type, _) in self.key.items()}
        table = {"name": TABLE, "mode": "merge", "key": list(self.key), "order_by": ["version"]} | table
        self.lake.pipeline("items", {"source": {"files": "*.parquet"}, "table": {"columns": columns} | table})

    def load(self, versions, status=0):
        self.loads += 1
        for n, version in versions.items():
            self.expected[n] = max(self.expected.get(n, (-1, 0)), (version, self.loads))
        columns = {name: [value(n) for n in versions] for name, (_, value) in self.key.items()}
        columns |= {
            "n": list(versions),
            "version": list(versions.values()),
            "load": [self.loads] * len(versions),
        }
        pq.write_table(pa.table(columns), self.lake.folder / f"{self.loads}.parquet")
        return self.lake.tarn("run", "items", status=status).stderr

    def check(self):
        expected = sorted((n, *best) for n, best in self.expected.items())
        theirs = (
            self.lake.iceberg(TABLE).scan(selected_fields=("n", "version", "load")).to_arrow().to_pylist()
        )
        for rows in theirs, self.lake.sql(f"SELECT n, version, load FROM {TABLE}"):
            assert sorted((row["n"], row["version"], row["load"]) for row in rows) == expected

    def largest_file(self):
        files = [task.file for task in self.lake.iceberg(TABLE).scan().plan_files()]
        return Path(path_of(max(files, key=lambda file: file.record_count).file_path))


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
def test_random_changes_find_their_rows(lake, key):
    inbox, chance = Inbox(lake, key), random.Random(1)
    inbox.load(dict.fromkeys(range(ROWS), 5))
    for round in range(4):
        numbers = chance.sample(range(ROWS + 100), 40) + chance.sample(range(20), 10)
        inbox.load({n: chance.randint(3, 7) for n in numbers})
        if round == 1:
            lake.tarn("maintain")
    inbox.check()
    lake.tarn("verify")


def test_key_that_is_widened_still_finds_its_rows(lake):
    inbox = Inbox(lake, KEYS["scattered"])
    inbox.load(dict.fromkeys(range(ROWS), 1))
    inbox.declare(columns={"id": "long"})
    inbox.load({1: 2, ROWS - 1: 2})
    inbox.check()


@pytest.mark.parametrize("kind", ["in order", "text"])
def test_merge_reads_only_the_pages_of_its_keys(lake, kind):
    inbox = Inbox(lake, KEYS[kind])
    inbox.load(dict.fromkeys(range(ROWS), 1))
    path = inbox.largest_file()
    sound, footer = path.read_bytes(), pq.read_metadata(path)
    keys = footer.row_group(0).column(footer.schema.names.index("id"))
    flip(path, keys.data_page_offset + keys.total_compressed_size // 2)
    inbox.load({pq.read_table(path, columns=["n"])["n"][0].as_py(): 2})
    path.write_bytes(sound)
    inbox.check()


def test_history_reads_only_the_pages_of_its_keys_and_keeps_their_values(lake):
    def load(name, ids, **more):
        values = {
            "id": ids,
            "odd": [n % 2 == 1 for n in ids],
            "score": [None if n % 3 else n / 4 for n in ids],
            "price": pa.array([Decimal(n) / 100 for n in ids], pa.decimal128(30, 2)),
            "note": [guid(n) for n in ids],
        }
        pq.write_table(pa.table(values | more), lake.folder / f"{name}.parquet")
        lake.tarn("run", "items")

    table = {"name": TABLE, "mode": "history", "key": "id"}
    lake.pipeline("items", {"source": {"files": "*.parquet"}, "table": table})
    load("a", range(ROWS))
    [path] = [Path(path_of(task.file.file_path)) for task in lake.iceberg(TABLE).scan().plan_files()]
    sound, footer = path.read_bytes(), pq.read_metadata(path)
    notes = footer.row_group(0).column(footer.schema.names.index("note"))
    flip(path, notes.data_page_offset + notes.total_compressed_size // 2)
    load("b", [3, 4, 5], odd=[True, True, True])
    path.write_bytes(sound)
    load("c", [3, 6], added=[None, 1])

    rows = sorted(lake.rows(TABLE, row_filter="id > 2 and id < 7"), key=lambda r: (r["id"], r["_valid_from"]))
    assert [(row["id"], row["odd"], row["_valid_to"] is None) for row in rows] == [
        (3, True, True),
        (4, False, False),
        (4, True, True),
        (5, True, True),
        (6, False, False),
        (6, False, True),
    ]
    assert [(r["score"], r["price"], r["note"]) for r in rows[4:]] == [(1.5, Decimal("0.06"), guid(6))] * 2


def test_damaged_index_stops_the_merge_and_is_repaired(lake):
    inbox = Inbox(lake, KEYS["text"])
    inbox.load(dict.fromkeys(range(ROWS), 1))
    path = inbox.largest_file()
    footer = pq.read_metadata(path)
    last = footer.row_group(0).column(footer.num_columns - 1)
    flip(path, (last.dictionary_page_offset or last.data_page_offset) + last.total_compressed_size + 1000)
    assert "key index is damaged" in inbox.load(dict.fromkeys(range(5000), 2), status=1)
    follow_verify(lake)
    lake.tarn("run", "items")
    inbox.check()


def test_table_without_a_key_has_no_index(lake):
    inbox = Inbox(lake, KEYS["text"])
    lake.pipeline("items", {"source": {"files": "*.parquet"}, "table": TABLE})
    inbox.load(dict.fromkeys(range(ROWS), 1))
    assert b"tarn.key-index" not in pq.read_metadata(inbox.largest_file()).metadata
