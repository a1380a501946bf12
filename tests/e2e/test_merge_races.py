"""A merge, a compaction and another engine's delete that meet. The proxy holds one at its commit."""

import hashlib

import pytest
from catalog_clients import pyiceberg
from merging import Stock
from test_other_engines import delete_by_equality, delete_by_position


class LargeStock(Stock):
    """Its first file is too large to be rewritten for a few deleted rows."""

    def __init__(self, lake, api):
        super().__init__(lake, api, rows=40_000)

    def run(self, day, rows):
        noisy = [row | {"noise": hashlib.sha256(str(row).encode()).hexdigest()} for row in rows]
        return super().run(day, noisy)


def before_next_commit(proxy, action):
    return proxy.at_next_commit("items", lambda request, pass_on: (action(), pass_on(request))[1])


def test_maintenance_merges_delete_files_and_rewrites_only_what_is_worth_it(lake, api):
    stock = LargeStock(lake, api)
    (first,) = stock.files()
    stock.upsert(*range(0, 40_000, 20))
    stock.upsert(1)
    lake.tarn("maintain")
    assert (first in stock.files(), stock.deleted()) == (True, [2001])
    stock.check()
    assert [table["files_compacted"] for table in lake.json("maintain", stock.table)["tables"]] == [0]

    stock.upsert(*range(2, 40_000, 20))
    assert first in stock.files()
    lake.tarn("maintain")
    assert (first in stock.files(), stock.deleted()) == (False, [])
    stock.check()


@pytest.mark.parametrize("partition_by", [[], ["shelf"]])
def test_compaction_takes_over_the_deletes_of_merges_that_keep_overtaking_it(lake, api, proxy, partition_by):
    stock = Stock(lake, api, rows=200, partition_by=partition_by)
    stock.upsert(*range(50, 70))
    old, waiting = set(stock.files()), [[0, 199], [49, 70], [60], [100], [101, 3]]

    def overtake():
        stock.upsert(*waiting.pop())
        if waiting:
            before_next_commit(proxy, overtake)

    before_next_commit(proxy, overtake)
    lake.tarn("maintain")
    # Had it started over, it would have applied those deletes.
    assert (waiting, old & stock.files().keys(), sum(stock.deleted())) == ([], set(), 8)
    stock.check()


def test_compaction_starts_over_on_a_file_that_a_merge_has_rewritten(lake, api, proxy):
    stock = Stock(lake, api, partition_by=["shelf"])
    stock.upsert(0, 1)
    caught = before_next_commit(proxy, lambda: stock.upsert(*range(0, 60, 2)))
    lake.tarn("maintain")
    assert (len(caught), len(stock.files()), stock.deleted()) == (1, 2, [])
    stock.check()


def test_merge_finds_its_rows_again_after_a_compaction(lake, api, proxy):
    stock = Stock(lake, api)
    stock.upsert(0, 1)
    caught = before_next_commit(proxy, lambda: lake.tarn("maintain"))
    stock.upsert(1, 50)
    assert (len(caught), stock.deleted()) == (1, [2])
    stock.check()


@pytest.mark.parametrize("command", ["run", "maintain"])
@pytest.mark.parametrize("kind", ["position", "equality"])
def test_row_that_another_engine_deletes_meanwhile_stays_deleted(lake, api, hosted, proxy, command, kind):
    stock = Stock(lake, api)
    stock.upsert(0, 1)

    def delete():
        table = pyiceberg(hosted).load_table(stock.table)
        delete_by_position(table, [7]) if kind == "position" else delete_by_equality(table, id=[7])
        del stock.expected[7]

    caught = before_next_commit(proxy, delete)
    stock.upsert(*range(30, 60)) if command == "run" else lake.tarn("maintain")
    assert len(caught) == 1
    assert lake.column("SELECT id FROM shop.items ORDER BY id") == sorted(stock.expected)
    lake.tarn("maintain")
    stock.check()
