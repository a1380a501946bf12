"""Position deletes that merges write, and all that must keep working with them."""

from pathlib import Path

import pytest
from backing_up import restore
from damaging import flip_a_value, follow_verify
from feed import FORGET_AT_ONCE, path_of
from merging import Stock, live_files, named_rows
from pyiceberg.manifest import DataFileContent
from test_migrate import migrate_and_switch, move_and_fix

FILE_PATH = 2147483546


def test_few_changes_leave_the_file_and_write_deletes_by_the_specification(lake, api):
    stock = Stock(lake, api, partition_by=["shelf"])
    before = stock.files()
    stock.upsert(40, 4, 7)
    stock.check()
    assert before.keys() < stock.files().keys()

    table = stock.iceberg()
    deletes = sorted(live_files(table)[1], key=lambda file: file.partition[0])
    assert [[position for _, position in named_rows(file)] for file in deletes] == [[2, 20], [3]]
    for file in deletes:
        (path,) = {path for path, _ in named_rows(file)}
        assert (file.content, file.partition) == (DataFileContent.POSITION_DELETES, before[path].partition)
        assert file.lower_bounds[FILE_PATH] == file.upper_bounds[FILE_PATH] == path.encode()
    summary = table.current_snapshot().summary
    assert summary.operation.value == "overwrite"
    assert (summary["total-delete-files"], summary["total-position-deletes"]) == ("2", "3")


def test_file_is_rewritten_once_it_has_lost_many_rows_and_its_deletes_go(lake, api):
    stock = Stock(lake, api)
    (first,) = stock.files()
    stock.upsert(*range(10))
    stock.upsert(*range(10, 20))
    assert (first in stock.files(), stock.deleted()) == (True, [20])
    stock.upsert(20)
    assert (first in stock.files(), stock.deleted()) == (False, [])
    stock.check()
    summary = stock.iceberg().current_snapshot().summary
    assert [summary[f"total-{key}"] for key in ("delete-files", "position-deletes", "records")] == [
        "0",
        "0",
        "100",
    ]


def test_large_delete_file_is_not_written_again_for_a_few_more_rows(lake, api):
    stock = Stock(lake, api, rows=60_000)
    for ids in range(0, 50_000, 10), [1], [2]:
        stock.upsert(*ids)
    assert stock.deleted() == [2, 5000]
    stock.check()
    (base,) = (path for path, file in stock.files().items() if file.record_count == 60_000)
    lake.tarn("maintain")
    assert (stock.deleted(), base in stock.files()) == ([], False)  # as it is a small one
    stock.check()


def test_deletes_are_filed_under_the_spec_of_their_data_file(lake, api):
    stock = Stock(lake, api)
    stock.declare(partition_by=["shelf"])
    stock.upsert(1, 2)
    assert [file.spec_id for file in live_files(stock.iceberg())[1]] == [0]
    stock.check()


def test_recrawl_brings_back_the_row_that_was_deleted_by_position(lake, api):
    stock = Stock(lake, api)
    stock.upsert(1, 2)
    stock.recrawl(2, [{"id": 2, "day": 2, "shelf": 0}])
    stock.expected[1] = 1
    stock.check()


def test_rollback_brings_back_the_rows(lake, api):
    stock = Stock(lake, api)
    before, commit = dict(stock.expected), stock.head()["hash"]
    stock.upsert(1, 2)
    (change,) = (one for one in lake.json("diff", commit, "main") if stock.table in one.values())
    assert (change["rows_before"], change["rows_after"]) == (100, 100)
    lake.tarn("rollback", commit)
    stock.expected = before
    stock.check()


def test_loads_join_their_own_small_files_with_no_commit_of_their_own(lake, api):
    stock = Stock(lake, api, rows=1000, where="shelf = 0")
    for day in range(20):
        stock.upsert(2 * day, 2 * day + 1, 1000 + 2 * day)
    stock.expected = {id: day for id, day in stock.expected.items() if id % 2 == 0}
    stock.check()
    assert stock.values("id", table="shop.items_tombstones") == list(range(1, 1000, 2))
    for name in stock.table, "shop.items_tombstones":
        assert len(live_files(lake.iceberg(name))[0]) <= 9
        assert len(lake.iceberg(name).snapshots()) == stock.day


def test_load_goes_on_if_its_small_files_cannot_be_joined(lake, api):
    stock = Stock(lake, api, rows=1)
    (first,) = stock.files()
    for id in range(1, 8):
        stock.upsert(id)
    sound = Path(path_of(first)).read_bytes()
    flip_a_value(Path(path_of(first)))
    assert "left for `tarn maintain`" in stock.upsert(8)
    Path(path_of(first)).write_bytes(sound)
    stock.check()


@pytest.mark.parametrize("relocate", [migrate_and_switch, move_and_fix])
def test_deletes_follow_a_lake_that_moves(lake, api, relocate):
    stock = Stock(lake, api, partition_by=["shelf"])
    stock.upsert(1, 2)
    relocate(lake)
    stock.check()
    stock.upsert(2, 3)
    assert stock.deleted() == [1, 2]
    stock.check()
    lake.tarn("verify")


def test_deletes_apply_in_a_lake_that_is_restored_elsewhere(lake, api, tmp_path):
    stock = Stock(lake, api)
    stock.upsert(1, 2)
    lake.tarn("backup", tmp_path / "backups")
    stock.lake = restore(lake, tmp_path / "backups")
    stock.upsert(3)
    assert stock.deleted() == [3]
    stock.check()


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: flip_a_value(path, column=1)])
def test_lost_delete_file_revives_no_row(lake, api, harm):
    stock = Stock(lake, api)
    stock.upsert(1, 2)
    path = Path(path_of(live_files(stock.iceberg())[1][0].file_path))
    harm(path)
    assert path.name in lake.error("sql", "FROM shop.items")
    assert path.name in lake.error("maintain")
    assert follow_verify(lake) == ["tarn replay items"]
    stock.check()


def test_garbage_collection_takes_only_the_delete_files_that_were_merged(lake, api):
    lake.configure(FORGET_AT_ONCE)
    stock = Stock(lake, api)
    stock.upsert(1)
    lake.tarn("branch", "keep")
    stock.upsert(2)
    stock.upsert(3)
    assert len(stock.stored("*-deletes.parquet")) == 3
    lake.tarn("maintain")
    assert len(stock.stored("*-deletes.parquet")) == 1
    assert lake.sql("SELECT count(*) AS n FROM shop.items", "--ref", "keep") == [{"n": 100}]
    stock.check()
