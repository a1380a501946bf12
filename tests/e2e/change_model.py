"""What a table with changing rows must hold, worked out from its crawls alone.

A record has `id`, perhaps `gone`, `at` (a time), `v` (a number), `a`, `b`, `lines` and `same`.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

VALUES = ("at", "v", "a", "b", "lines")


def day_time(day):
    return datetime(2026, 3, day, tzinfo=UTC)


@dataclass(frozen=True)
class Row:
    id: int
    values: dict
    start: datetime | None = None
    end: datetime | None = None


def values_of(record):
    values = {name: record.get(name) for name in VALUES}
    return values | {
        "at": values["at"] and datetime.fromisoformat(values["at"]),
        "lines": values["lines"] or None,
    }


def rank_of(table, record):
    """None for a record that has no place in the order."""
    value = record.get(table["order_by"]) if "order_by" in table else 0
    return None if value is None else (value,)


def time_of(table, record, day):
    return values_of(record)["at"] or day_time(day) if table.get("order_by") == "at" else day_time(day)


def is_whole(table, records):
    return table.get("delete_missing") and all(isinstance(record["id"], int) for record in records)


def merged(table, crawls):
    """Yields the day, and the rows by key, after each crawl. A deleted row has an `end`."""
    rows, ranks = {}, {}
    for day, records in sorted(crawls.items()):
        for record in records:
            key, rank, old = record["id"], rank_of(table, record), rows.get(record["id"])
            if not isinstance(key, int):
                continue
            if not (record.get("gone") and rank is None):
                if (rank or ()) < ranks.get(key, ()):
                    continue
                ranks[key] = rank or ()
            values = values_of(record)
            kept = (
                [name for name in VALUES if values[name] is None]
                if record.get("gone")
                else record.get("same", [])
            )
            values |= {name: old.values[name] for name in kept if old}
            end = (old and old.end) or time_of(table, record, day) if record.get("gone") else None
            rows[key] = Row(key, values, end=end)
            if end and table.get("deletes") != "soft":
                del rows[key]
        for key in {*rows, *ranks} - {record["id"] for record in records} if is_whole(table, records) else ():
            ranks.pop(key, None)
            old = rows.pop(key, None)
            if old and table.get("deletes") == "soft":
                rows[key] = replace(old, end=old.end or day_time(day))
        yield day, dict(rows)


def current_rows(table, crawls):
    return list(dict(merged(table, crawls)).get(max(crawls, default=0), {}).values())


def versions_by_slot(table, crawls):
    """The differences between the merged tables of consecutive crawls."""
    ended, current = [], {}
    for day, rows in merged(table, crawls):
        for key, version in list(current.items()):
            if key not in rows or rows[key].values != version.values:
                ended.append(replace(current.pop(key), end=day_time(day)))
        current = {key: current.get(key) or replace(row, start=day_time(day)) for key, row in rows.items()}
    return ended + list(current.values())


def versions_by_time(crawls):
    """The last record of each key and time lasts until the key's next time."""
    last = {
        (r["id"], values_of(r)["at"]): r
        for _, records in sorted(crawls.items())
        for r in records
        if isinstance(r["id"], int)
    }
    return [
        Row(
            key,
            values_of(record),
            start,
            min((at for other, at in last if other == key and at > start), default=None),
        )
        for (key, start), record in last.items()
        if not record.get("gone")
    ]
