"""Random upserts, deletes, late records, recrawls, replays, rollbacks and maintenance, against change_model.

TARN_MODEL_SEEDS tries more.
"""

import os
import random
from collections import Counter
from itertools import pairwise

import pytest
from change_model import Row, current_rows, versions_by_slot, versions_by_time
from feed import Feed

SEEDS = int(os.environ.get("TARN_MODEL_SEEDS", "1"))
STEPS = 12
DAYS = range(2, 10)
KEYS = range(6)
BYSTANDERS = range(100, 140)  # so that a file loses only a few of its rows, and gets position deletes
LINES = {"lines": {"columns": {"n": "long"}, "children": {"taxes": {"columns": {"value": "long"}}}}}
SUFFIXES = ("", "_lines", "_lines_taxes")
MERGE, HISTORY, SOFT = {"mode": "merge"}, {"mode": "history"}, {"mode": "merge", "deletes": "soft"}
WHOLE, PARTIAL = {"delete_missing": True}, {"unchanged": "same"}
TABLES = {
    "merge": MERGE,
    "merge_ordered": MERGE | {"order_by": "v", "partition_by": ["a"]},
    "merge_whole": MERGE | WHOLE,
    "merge_whole_ordered": MERGE | WHOLE | {"order_by": "v"},
    "merge_partial": MERGE | PARTIAL | {"order_by": "v"},
    "soft": SOFT,
    "soft_timed": SOFT | {"order_by": "at", "partition_by": ["a"]},
    "soft_whole_partial": SOFT | WHOLE | PARTIAL | {"order_by": "v"},
    "history": HISTORY | PARTIAL,
    "history_whole": HISTORY | WHOLE | {"partition_by": ["a"]},
    "history_ordered": HISTORY | {"order_by": "v"},
    "history_whole_ordered": HISTORY | WHOLE | {"order_by": "v"},
    "history_timed": HISTORY | {"order_by": "at"},
    # Their records do not tell every time, so the model knows only the current rows.
    "history_timed_loosely": HISTORY | {"order_by": "at"},
    "history_whole_timed_loosely": HISTORY | WHOLE | {"order_by": "at"},
}


class Changes:
    def __init__(self, lake, api, kind, seed):
        lake.write("tarn.yaml", {"gc": {"grace": "0s"}})
        self.lake, self.kind, self.table = lake, kind, TABLES[kind]
        self.random = random.Random(f"{kind} {seed}")
        self.crawled, self.loaded, self.past = {}, {}, []
        columns = {"id": "long", "at": "timestamptz", "v": "int", "a": "string", "b": "string"}
        settings = {
            "key": "id",
            "delete_when": "gone",
            "extra": "ignore",
            "max_rejects": 9,
            "children": LINES,
        }
        self.feed = Feed(lake, api, **self.table, **settings, columns=columns)

    def record(self):
        pick = self.random.choice
        record = {"id": pick([*KEYS] * 5 + ["unknown"])}
        is_exact = self.kind == "history_timed"
        if not is_exact and pick([True] + [False] * 9):
            return record | {"gone": True}
        if order := self.table.get("order_by"):
            moments = [f"2026-03-{day:02}T{pick(['00', '12'])}:00:00Z" for day in range(1, 10, 2)]
            record[order] = pick((moments if order == "at" else [1, 2, 3, 4]) * 3 + [None] * (not is_exact))
        lines = [[], None, [{"n": 1}], [{"n": 1, "taxes": [5]}, {"n": 2, "taxes": [5, 6]}]]
        record |= {"a": pick("xxy"), "b": pick([None, "z", "z"]), "lines": pick(lines)}
        if pick([True] + [False] * 5):
            return record | {"gone": True}
        if "unchanged" in self.table and pick([True, False, False]):
            same = self.random.sample(["a", "b", "lines"], pick([1, 2]))
            return {name: value for name, value in record.items() if name not in same} | {"same": same}
        return record

    def load(self, day=None):
        if day is None:
            later = [day for day in DAYS if day > max(self.crawled)]
            day = self.random.choice(later[:2] * 3 + list(DAYS))
        records = [self.record() for _ in range(self.random.choice([0, 2, 4, 6, 9]))]
        if not self.crawled or self.table.get("delete_missing"):
            at = "2026-03-01T00:00:00Z"
            records += [{"id": key, "at": at, "v": 1, "a": "x", "lines": [{"n": 0}]} for key in BYSTANDERS]
        print("  day", day, [record for record in records if record["id"] not in BYSTANDERS])
        options = ["--recrawl"] * (day in self.crawled)
        self.feed.run(day, *filter(None, [records[:3], records[3:]]), options=options)
        self.crawled[day] = self.loaded[day] = records
        self.past.append((self.feed.head()["hash"], dict(self.loaded)))

    def waiting(self):
        return [day for day in self.crawled if self.crawled[day] is not self.loaded.get(day)]

    def rollback(self):
        commit, loaded = self.random.choice(self.past[-3:])
        self.lake.tarn("rollback", commit)
        self.loaded = dict(loaded)
        self.compare()
        for day in self.random.sample(self.waiting(), len(self.waiting())):
            print("  again", day)
            self.feed.run(day)
            self.loaded[day] = self.crawled[day]

    def replay(self):
        before = self.read()
        self.feed.replay()
        assert self.read() == before

    def maintain(self):
        self.lake.tarn("maintain")

    def step(self):
        action = self.random.choice([self.load] * 8 + [self.rollback, self.replay, self.maintain])
        print(action.__name__)
        action()

    def read(self):
        """The rows, each with its children put back into it. Every child must have its parent."""

        def place(row, key):
            return (
                row[key],
                row.get("_valid_from"),
                row.get("_valid_to") or row.get("_deleted_at"),
                row["_run_id"],
                row["_page"],
                row["_position"],
            )

        items, lines, taxes = (
            self.lake.iceberg(Feed.table + name).scan().to_arrow().to_pylist() for name in SUFFIXES
        )
        lists = {place(item, "id"): [] for item in items}
        assert len(lists) == len(items)
        for line in sorted(lines, key=lambda line: line["_index"]):
            assert line["_index"] == len(lists[place(line, "parent_id")])
            lists[place(line, "parent_id")].append({"n": line["n"]})
        for tax in sorted(taxes, key=lambda tax: tax["_index"]):
            lists[place(tax, "parent_id")][tax["parent_index"]].setdefault("taxes", []).append(tax["value"])
        rows = [
            Row(
                item["id"],
                {name: item[name] for name in ("at", "v", "a", "b")}
                | {"lines": lists[place(item, "id")] or None},
                *place(item, "id")[1:3],
            )
            for item in items
        ]
        counts = "SELECT " + ", ".join(f"(SELECT count(*) FROM {Feed.table}{name})" for name in SUFFIXES)
        assert list(self.lake.sql(counts)[0].values()) == [
            len(items),
            len(lines),
            len(taxes),
        ]
        return sorted(rows, key=lambda row: (row.id, text_of(row)))

    def compare(self):
        found = self.read()
        if self.table["mode"] == "merge":
            expected = current_rows(self.table, self.loaded)
        elif self.kind == "history_timed":
            expected = versions_by_time(self.loaded)
        elif not self.kind.endswith("loosely"):
            expected = versions_by_slot(self.table, self.loaded)
        else:
            for one, following in pairwise(
                sorted(found, key=lambda row: (row.id, row.start, row.end is None, row.end))
            ):
                assert one.id != following.id or one.start <= one.end <= following.start
            found = [Row(row.id, row.values) for row in found if row.end is None]
            expected = current_rows(self.table, self.loaded)
        assert Counter(map(text_of, found)) == Counter(map(text_of, expected))


def text_of(row):
    return " ".join(map(str, [row.id, row.start, row.end, *row.values.values()]))


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("kind", TABLES)
def test_table_and_children_equal_the_crawls_applied_in_slot_order(lake, api, kind, seed):
    changes = Changes(lake, api, kind, seed)
    changes.load(day=3)
    for _ in range(STEPS):
        changes.step()
        changes.compare()
    changes.replay()
    assert lake.json("verify")["problems"] == []
