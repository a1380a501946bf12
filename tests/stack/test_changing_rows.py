"""PyIceberg, Spark and Trino read the same rows as `tarn sql` at each stage of a table whose rows change."""

import pytest
from comparing import agreed
from feed import Feed
from harness import Api

KEYS = range(1, 101)
SETTINGS = {
    "hard": {"mode": "merge", "partition_by": ["shelf"]},
    "soft": {"mode": "merge", "deletes": "soft"},
    "history": {"mode": "history", "partition_by": ["bucket(2, id)"]},
}


def item(key, price=1):
    return {"id": key, "shelf": f"s{key % 2}", "price": price, "tags": [price, price + 1]}


@pytest.mark.parametrize("kind", SETTINGS)
def test_each_stage(engine, lakes, kind):
    lake, name = lakes.open, f"changing_{kind}_{engine.name}"

    def expect(prices, rows):
        """`prices` are the current ones by key, and the table has so many `rows` in all."""
        end = {"hard": "id", "soft": "_deleted_at", "history": "_valid_to"}[kind]
        found = agreed(engine, lake, feed.table, "id", "price", end)
        assert len(found) == rows[kind]
        assert {key: price for key, price, ended in found if kind == "hard" or ended is None} == prices
        assert agreed(engine, lake, feed.table + "_tags", "parent_id") == [
            row[0] for row in found for _ in "ab"
        ]

    with Api() as api:
        feed = type("Table", (Feed,), {"table": f"db.{name}"})(
            lake, api, name=name, key="id", delete_when="gone", children={"tags": {}}, **SETTINGS[kind]
        )
        prices = dict.fromkeys(KEYS, 1)
        feed.run(1, [item(key) for key in KEYS])
        expect(prices, {"hard": 100, "soft": 100, "history": 100})

        feed.run(3, [item(5, price=2), {"id": 6, "gone": True}])
        prices[5] = 2
        del prices[6]
        assert feed.iceberg().current_snapshot().summary["total-delete-files"] != "0"
        expect(prices, {"hard": 99, "soft": 100, "history": 101})

        feed.run(2, [item(6, price=3), item(7, price=3)])
        prices[7] = 3
        expect(prices, {"hard": 99, "soft": 100, "history": 103})

        feed.run(4, [item(6, price=4)])
        prices[6] = 4
        for command in (["maintain", feed.table], ["replay", name]):
            expect(prices, {"hard": 100, "soft": 100, "history": 104})
            lake.tarn(*command)
        expect(prices, {"hard": 100, "soft": 100, "history": 104})
