"""Tables that another engine has changed. PyIceberg plays that engine, through `tarn serve`."""

import json
import uuid
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from catalog_clients import pyiceberg
from feed import FORGET_AT_ONCE, Feed, path_of
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestWriterV2,
    write_manifest_list,
)
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.typedef import Record
from pyiceberg.types import LongType, StringType


@contextmanager
def other_engine(feed):
    with feed.lake.serve() as server:
        yield pyiceberg(server).load_table(feed.table)


class DeleteManifestWriter(ManifestWriterV2):
    def content(self):
        return ManifestContent.DELETES

    @property
    def _meta(self):
        return super()._meta | {"content": "deletes"}


def commit_file(table, columns, *, partition=(), **entry):
    """Adds a Parquet file as it is. `columns` maps (name, field id) to values; an id may be None."""
    fields = [
        pa.field(name, pa.array(values).type, metadata=field_id and {"PARQUET:field_id": str(field_id)})
        for (name, field_id), values in columns.items()
    ]
    rows = pa.table(list(columns.values()), schema=pa.schema(fields))
    data, manifest, manifest_list = (
        f"{table.location()}/{name.format(uuid.uuid4())}"
        for name in ("data/{}.parquet", "metadata/{}.avro", "metadata/snap-{}.avro")
    )
    pq.write_table(rows, path_of(data))
    file = DataFile.from_args(
        **{"content": DataFileContent.DATA, "file_format": FileFormat.PARQUET} | entry,
        file_path=data,
        partition=Record(*partition),
        record_count=rows.num_rows,
        file_size_in_bytes=Path(path_of(data)).stat().st_size,
    )

    parent, new_id = table.current_snapshot(), table.metadata.new_snapshot_id()
    sequence = table.metadata.next_sequence_number()
    kind = ManifestWriterV2 if file.content == DataFileContent.DATA else DeleteManifestWriter
    with kind(table.spec(), table.schema(), table.io.new_output(manifest), new_id, "deflate") as writer:
        writer.add(ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, data_file=file))
    output = table.io.new_output(manifest_list)
    with write_manifest_list(2, output, new_id, parent.snapshot_id, sequence, "deflate") as listing:
        listing.add_manifests([writer.to_manifest_file(), *parent.manifests(table.io)])
    snapshot = Snapshot(
        snapshot_id=new_id,
        parent_snapshot_id=parent.snapshot_id,
        sequence_number=sequence,
        manifest_list=manifest_list,
        summary=Summary(Operation.OVERWRITE),
        schema_id=table.schema().schema_id,
    )
    move_main = SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=new_id)
    table.catalog.commit_table(table, (), (AddSnapshotUpdate(snapshot=snapshot), move_main))
    table.refresh()
    return data


def delete_by_position(table, ids):
    for task in table.scan().plan_files():
        path = task.file.file_path
        held = pq.ParquetFile(path_of(path)).read()["id"].to_pylist()
        if positions := [position for position, one in enumerate(held) if one in ids]:
            columns = {("file_path", 2147483546): [path] * len(positions), ("pos", 2147483545): positions}
            content = DataFileContent.POSITION_DELETES
            commit_file(table, columns, partition=task.file.partition, content=content)


def delete_by_equality(table, ids=None, *, partition=(), **columns):
    columns = {(name, table.schema().find_field(name).field_id): values for name, values in columns.items()}
    ids = ids or [field_id for _, field_id in columns]
    content = DataFileContent.EQUALITY_DELETES
    return commit_file(table, columns, partition=partition, content=content, equality_ids=ids)


def delete_by_rewriting(table, ids):
    table.delete(f"id IN ({', '.join(map(str, ids))})")


def seen_by_tarn(feed, columns="id"):
    rows = feed.lake.sql(f"SELECT {columns} FROM {feed.table} ORDER BY ALL")
    return [tuple(row.values()) if len(row) > 1 else row[columns] for row in rows]


DELETES = {
    "position": delete_by_position,
    "equality": lambda table, ids: delete_by_equality(table, id=ids),
    "rewrite": delete_by_rewriting,
}


@pytest.mark.parametrize("delete", DELETES.values(), ids=DELETES)
def test_deleted_rows_stay_deleted_through_merge_and_compaction(lake, api, delete):
    lake.write("tarn.yaml", FORGET_AT_ONCE)
    feed = Feed(lake, api, mode="merge", key=["id"], order_by=["v"], checks=[{"unique": "id"}])
    feed.run(1, [{"id": i, "v": 5} for i in (1, 2, 3, 4)])
    feed.run(2, [{"id": i, "v": 5} for i in (5, 6)])
    with other_engine(feed) as table:
        delete(table, [2, 3, 6])
    assert seen_by_tarn(feed) == [1, 4, 5]
    assert lake.column(f"SELECT count(*) FROM {feed.table} WHERE id >= 3") == [2]

    # The deleted row 2 must not beat the new one, nor its delete take it.
    feed.run(3, [{"id": 1, "v": 6}, {"id": 2, "v": 1}])
    expected = [(1, 6), (2, 1), (4, 5), (5, 5)]
    assert seen_by_tarn(feed, "id, v") == expected
    lake.tarn("maintain")
    assert feed.values("id", "v") == expected
    assert len(feed.stored("*.parquet")) == 1
    assert lake.json("verify")["problems"] == []


def test_position_deletes_in_partitions_with_escaped_paths(lake, api):
    feed = Feed(lake, api, partition_by=["shelf"])
    feed.run(1, [{"id": i, "shelf": ["a/b", "c d"][i % 2]} for i in range(6)])
    with other_engine(feed) as table:
        delete_by_position(table, [0, 3])
    assert feed.values("id") == [1, 2, 4, 5]
    lake.tarn("maintain")
    assert feed.values("id") == [1, 2, 4, 5]


def test_equality_delete_takes_older_rows_of_its_own_partition_and_matches_null(lake, api):
    feed = Feed(lake, api, partition_by=["shelf"])
    rows = [(1, "a", "x"), (2, "a", None), (3, "a", "y"), (4, "b", "x")]
    feed.run(1, [{"id": i, "shelf": shelf, "tag": tag, "n": 1} for i, shelf, tag in rows])
    with other_engine(feed) as table:
        delete_by_equality(table, partition=["a"], tag=["x", None, "y"], n=[1, 1, 2])
    feed.run(2, [{"id": 5, "shelf": "a", "tag": "x", "n": 1}])
    assert seen_by_tarn(feed) == [3, 4, 5]
    lake.tarn("maintain")
    assert feed.values("id") == [3, 4, 5]


def test_equality_delete_by_a_column_since_dropped_still_counts(lake, api):
    feed = Feed(lake, api)
    feed.run(1, [{"id": 1, "tag": "x"}, {"id": 2, "tag": "y"}])
    with other_engine(feed) as table:
        delete_by_equality(table, tag=["x"])
        table.update_schema().delete_column("tag").commit()
    assert seen_by_tarn(feed) == [2]
    lake.tarn("maintain")
    assert feed.values("id") == [2]


def test_renamed_dropped_and_promoted_columns_are_read_by_id(lake, api):
    columns = {"n": "int", "box": "struct<w: int, h: int, gone: int>", "parts": "list<struct<k: int>>"}
    feed = Feed(lake, api, columns=columns)
    record = {"a": "A", "b": "B", "c": "C", "n": 1, "box": {"w": 2, "h": 3, "gone": 4}, "parts": [{"k": 5}]}
    feed.run(1, [record | {"id": 1}])
    feed.run(2, [{"id": 2, "parts": []}])  # PyIceberg would read a null list of structs as empty
    with other_engine(feed) as table:
        with table.update_schema() as change:
            change.rename_column("a", "was_a").rename_column("box.w", "width")
            change.delete_column("c").delete_column("box.gone").rename_column("parts.k", "key")
        with table.update_schema() as change:
            change.rename_column("b", "a").add_column("c", StringType()).move_first("box.h")
            change.add_column(("box", "gone"), LongType())
            for name in "n", "box.width", "parts.key":
                change.update_column(name, LongType())
    box = {"h": 3, "width": 2, "gone": None}
    expected = [(1, "A", "B", None, 1, box, [{"key": 5}]), (2, *[None] * 5, [])]
    assert feed.values("id", "was_a", "a", "c", "n", "box", "parts") == expected
    assert lake.column(f"SELECT id FROM {feed.table} WHERE n = 1 AND a = 'B' AND box.width = 2") == [1]
    lake.tarn("maintain")
    assert len(feed.files()) == 1
    assert feed.values("id", "was_a", "a", "c", "n", "box", "parts") == expected


def test_merge_goes_on_into_renamed_and_added_columns(lake, api):
    feed = Feed(lake, api, mode="merge", key=["id"])
    feed.run(1, [{"id": i, "p": 1, "gone": 1} for i in (1, 2)])
    with other_engine(feed) as table, table.update_schema() as change:
        change.rename_column("p", "price").delete_column("gone").add_column("note", StringType())
    feed.run(2, [{"id": 2, "p": 2, "note": "x"}])
    assert feed.types() == {"id": "long", "price": "long", "note": "string"}
    assert feed.values("id", "price", "note") == [(1, 1, None), (2, 2, "x")]


def test_renamed_column_keeps_its_source_through_a_run_that_lacks_the_key(lake, api):
    feed = Feed(lake, api)
    feed.run(1, [{"id": 1, "p": 1}])
    with other_engine(feed) as table:
        table.update_schema().rename_column("p", "cost").commit()
    feed.run(2, [{"id": 2}])
    feed.run(3, [{"id": 3, "p": 3}])
    assert feed.values("id", "cost") == [(1, 1), (2, None), (3, 3)]


def test_declared_column_that_was_promoted_goes_on_loading(lake, api):
    feed = Feed(lake, api, columns={"n": "int"})
    feed.run(1, [{"n": 1}])
    with other_engine(feed) as table:
        table.update_schema().update_column("n", LongType()).commit()
    assert "stored as long" in feed.run(2, [{"n": 2}], status=2)
    feed.declare(columns={"n": "long"})
    feed.run(2)
    assert feed.values("n") == [1, 2]


def append(table, **row):
    table.append(pa.Table.from_pylist([row], schema=table.schema().as_arrow()))


@pytest.mark.parametrize("compacted", [False, True])
def test_rows_of_another_engine_survive_recrawl_and_replay(lake, api, compacted):
    feed = Feed(lake, api)
    feed.run(1, [{"id": 1}])
    with other_engine(feed) as table:
        append(table, id=100)
    if compacted:
        lake.tarn("maintain")
    feed.run(1)
    feed.recrawl(1, [{"id": 2}])
    feed.replay()
    assert feed.values("id") == [2, 100]
    assert {run["pipeline"]: run["rows"] for run in lake.json("lineage", feed.table)} == {"items": 1, None: 1}


@pytest.mark.parametrize("then_maintain", [False, True])
def test_loading_stops_after_a_rollback_until_replay(lake, api, then_maintain):
    feed = Feed(lake, api)
    for day in 1, 2, 3:
        feed.run(day, [{"id": day}])
    with other_engine(feed) as table:
        table.manage_snapshots().rollback_to_snapshot(table.current_snapshot().parent_snapshot_id).commit()
        append(table, id=100)
    if then_maintain:
        lake.write("tarn.yaml", FORGET_AT_ONCE)
        lake.tarn("maintain")
    assert "tarn replay items" in feed.run(4, [{"id": 4}], status=1)
    assert feed.values("id") == [1, 2, 100]
    feed.replay()
    feed.run(5, [{"id": 5}])
    assert feed.values("id") == [1, 2, 3, 4, 5, 100]


def test_files_of_a_tag_are_not_garbage(lake, api):
    lake.write("tarn.yaml", FORGET_AT_ONCE)
    feed = Feed(lake, api, mode="overwrite")
    feed.run(1, [{"id": 1}])
    with other_engine(feed) as table:
        tagged = table.current_snapshot().snapshot_id
        table.manage_snapshots().create_tag(tagged, "audit").commit()
    feed.run(2, [{"id": 2}])
    lake.tarn("maintain")
    assert lake.rows(feed.table, snapshot_id=tagged) == [{"id": 1}]


def test_recrawl_is_refused_once_run_id_is_dropped(lake, api):
    feed = Feed(lake, api)
    feed.run(1, [{"id": 1}])
    with other_engine(feed) as table:
        table.update_schema().delete_column("_run_id").commit()
    assert "_run_id" in feed.recrawl(1, [{"id": 2}], status=1)
    assert feed.values("id") == [1]


UNREADABLE = {
    "ORC": lambda table: commit_file(table, {("id", 1): [9]}, file_format=FileFormat.ORC),
    "field id": lambda table: commit_file(table, {("id", None): [9]}),
    "top-level": lambda table: delete_by_equality(
        table, [table.schema().find_field("box.w").field_id], id=[1]
    ),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_file_that_cannot_be_read_is_refused_by_name(lake, api, cause):
    feed = Feed(lake, api, mode="merge", key=["id"])
    feed.run(1, [{"id": 1, "box": {"w": 1}}])
    with other_engine(feed) as table:
        path = UNREADABLE[cause](table)
    before = feed.state()
    query = lake.error("sql", f"SELECT * FROM {feed.table}")
    for log in query, feed.run(2, [{"id": 1}], status=1), lake.error("maintain"):
        assert Path(path).name in log
        assert cause in log
    assert feed.state() == before


@pytest.mark.parametrize("version", [0, 4])
def test_unknown_format_version_is_refused(lake, api, version):
    feed = Feed(lake, api)
    feed.run(1, [{"id": 1}])
    file = Path(path_of(feed.state()))
    file.chmod(0o644)
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format-version": version}))
    assert f"version {version}" in lake.error("sql", f"SELECT * FROM {feed.table}")
