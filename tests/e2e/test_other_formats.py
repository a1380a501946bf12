"""Tables in Iceberg's formats 1 and 3, in an outside catalog: Tarn reads them, and never writes to them."""

import json
import struct
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from catalog_clients import SCHEMA
from feed import FORGET_AT_ONCE, Feed, path_of, slot
from format_three import FormatThree, column, stored
from harness import Reply
from migrating import checksums
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.transforms import BucketTransform, IdentityTransform
from pyiceberg.types import LongType, NestedField, StringType

ID, STORED_ID = column(1, "id", "long"), stored(1, "id", pa.int64())
DAY_NS = 86_400 * 10**9


@pytest.fixture
def show(proxy, hosted, tmp_path):
    """`show(read)` makes the catalog answer for other.t with the metadata that `read` returns."""
    hosted.call("POST", "/iceberg/v1/main/namespaces", {"namespace": ["other"]})
    hosted.call("POST", "/iceberg/v1/main/namespaces/other/tables", {"name": "t", "schema": SCHEMA})

    def install(read):
        def rule(request, pass_on):
            if request.method != "GET" or not request.path.endswith("/other/tables/t"):
                return pass_on(request)
            metadata = read()
            file = Path(path_of(metadata["location"]), f"{len(proxy.requests)}.metadata.json")
            file.write_text(json.dumps(metadata))
            return Reply({"metadata-location": str(file), "metadata": metadata})

        proxy.add_rule(rule)

    return install


@pytest.fixture
def three(show, tmp_path):
    def create(*columns, **more):
        table = FormatThree(tmp_path / "three", *columns, **more)
        show(lambda: table.metadata)
        return table

    return create


def ids(lake, where="true"):
    return lake.column(f"SELECT id FROM other.t WHERE {where} ORDER BY id")


def as_written(table):
    return json.loads(Path(path_of(table.metadata_location)).read_text())


def as_oldest(table):
    """With only the keys that format 1 requires, and with manifests that the snapshots name themselves."""
    full = as_written(table)
    keys = "format-version", "location", "last-updated-ms", "last-column-id", "current-snapshot-id"
    spec = [
        {k: v for k, v in field.items() if k != "field-id"} for field in full["partition-specs"][-1]["fields"]
    ]
    snapshots = [
        {
            "snapshot-id": one.snapshot_id,
            "timestamp-ms": one.timestamp_ms,
            "manifests": [manifest.manifest_path for manifest in one.manifests(table.io)],
        }
        for one in table.snapshots()
    ]
    return {key: full[key] for key in keys} | {
        "schema": full["schemas"][-1],
        "partition-spec": spec,
        "snapshots": snapshots,
    }


@pytest.mark.parametrize("is_oldest", [False, True], ids=["as_written", "oldest"])
def test_format_1_from_pyiceberg(lake, show, tmp_path, is_oldest):
    catalog = SqlCatalog("one", uri=f"sqlite:///{tmp_path}/one.db", warehouse=tmp_path.as_uri())
    catalog.create_namespace("other")
    rows = pa.table({"id": range(10), "tag": list("ababababab")})
    schema = Schema(NestedField(1, "id", LongType()), NestedField(2, "tag", StringType()))
    spec = PartitionSpec(PartitionField(2, 1000, IdentityTransform(), "tag"))
    table = catalog.create_table("other.t", schema, partition_spec=spec, properties={"format-version": "1"})
    table.append(rows)
    table.delete("id IN (2, 3)")
    if not is_oldest:
        table.update_spec().remove_field("tag").add_field("id", BucketTransform(2), "bucket").commit()
    table.append(pa.table({"id": [10], "tag": ["a"]}))
    metadata = as_oldest(table) if is_oldest else as_written(table)
    assert metadata["format-version"] == 1
    show(lambda: metadata)
    catalog.close()

    assert ids(lake) == sorted(table.scan().to_arrow()["id"].to_pylist()) == [0, 1, *range(4, 11)]
    assert ids(lake, "tag = 'a' AND id > 4") == [6, 8, 10]
    assert lake.json("describe", "other.t")["rows"] == 9
    assert lake.json("verify")["problems"] == []
    lost = next(iter(table.scan().plan_files())).file.file_path
    Path(path_of(lost)).unlink()
    assert lost in lake.tarn("verify", "--json", status=1).stdout


def test_deletion_vectors_of_each_kind_of_container(lake, three):
    table, size = three(ID), 400_000
    first, second, _ = (table.append({STORED_ID: range(i * size, (i + 1) * size)}) for i in range(3))
    sparse, dense, runs = range(0, 65_536, 999), range(65_536, 131_072, 3), range(140_000, 330_000)
    deleted = {first: [*sparse, *dense, *runs, size - 1, size, 2**33], second: [*range(5, 50), 70_000]}
    table.delete_by_vectors(deleted)
    gone = {one for one in deleted[first] if one < size} | {size + one for one in deleted[second]}
    left = set(range(3 * size)) - gone
    assert lake.sql("SELECT count(*) n, sum(id)::long total FROM other.t") == [
        {"n": len(left), "total": sum(left)}
    ]
    assert ids(lake, "id % 997 = 2") == sorted(one for one in left if one % 997 == 2)
    assert ids(lake, "id IN (0, 1, 400005, 400050)") == [1, 400_050]
    assert [one["rows"] for one in lake.json("tables")] == [len(left)]
    assert lake.json("verify")["problems"] == []
    with lake.serve("--no-scheduler") as server:
        answer = server.call("POST", "/api/tarn/v1/sql", {"query": "SELECT count(*) FROM other.t"})
    assert int(answer["rows"][0][0]) == len(left)


def test_vector_takes_the_place_of_older_delete_files(lake, three):
    table = three(ID)
    first, second = table.append({STORED_ID: [0, 1, 2]}), table.append({STORED_ID: [3, 4, 5]})
    replaced = table.delete_by_file(first, [0], bounds=[first, first])
    table.delete_by_file(second, [1])
    table.delete_by_vectors({first: [0, 2]})
    replaced.unlink()
    assert ids(lake) == [1, 3, 5]


def test_scan_opens_only_the_delete_files_that_may_reach_its_data_files(lake, three):
    table = three(ID)
    too_old = table.delete_by_file("gone", [0])
    ends = [{1: [struct.pack("<q", one) for one in pair]} for pair in ((0, 1), (2, 3), (4, 5))]
    paths = [table.append({STORED_ID: [2 * i, 2 * i + 1]}, bounds=ends[i]) for i in range(3)]
    table.delete_by_file(paths[0], [0], bounds=[paths[0]] * 2)
    others = [
        table.delete_by_file(paths[1], [0], bounds=[paths[1]] * 2),
        table.delete_by_vectors({paths[2]: [0]}),
    ]
    too_old.unlink()
    assert ids(lake) == [1, 3, 5]
    for file in others:
        file.unlink()
    assert ids(lake, "id < 2") == [1]
    assert f"{others[0]} is missing" in lake.error("sql", "FROM other.t WHERE id = 3")
    assert f"{others[1]} is missing" in lake.error("sql", "FROM other.t WHERE id = 5")


def test_limit_reads_only_as_many_files_as_the_deletes_can_make_it_need(lake, three):
    table = three(ID)
    paths = [table.append({STORED_ID: [2 * i, 2 * i + 1]}) for i in range(3)]
    table.delete_by_file(paths[0], [0, 1])
    Path(paths[2]).unlink()
    assert lake.column("FROM other.t LIMIT 2") == [2, 3]


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda data: data[:60], "cut short"),
        (lambda data: data[:-1], None),
        (lambda data: data[:4] + b"\xff" + data[5:], "wrong length"),
        (lambda data: data[:8] + b"\0" + data[9:], "does not start as one does"),
        (lambda data: data[:80] + bytes([data[80] ^ 1]) + data[81:], "wrong checksum"),
    ],
)
def test_damaged_vector_is_named(lake, three, damage, reason):
    table = three(ID)
    puffin = table.delete_by_vectors({table.append({STORED_ID: [i, i + 1]}): [0] for i in (0, 2)})
    puffin.write_bytes(damage(puffin.read_bytes()))
    assert f"{puffin} is damaged" in lake.tarn("verify", "--json", status=1).stdout
    if reason:
        said = lake.error("sql", "FROM other.t")
        assert f"{puffin} is damaged" in said
        assert reason in said
    else:
        assert ids(lake) == [1, 3]


def test_two_vectors_for_one_file_are_refused(lake, three):
    table = three(ID)
    path = table.append({STORED_ID: [0, 1]})
    for position in 0, 1:
        table.delete_by_vectors({path: [position]})
    assert f"{path}: it has two deletion vectors" in lake.error("sql", "FROM other.t")


UUID = "f79c3e09-677c-4bbd-a479-3f349cb785e7"
DEFAULTS = [
    ("boolean", True, True),
    ("long", -(2**63), -(2**63)),
    ("double", 0.1, Decimal("0.1")),
    ("decimal(9, 2)", "14.20", Decimal("14.20")),
    ("date", "2017-11-16", "2017-11-16"),
    ("time", "22:31:08.123456", "22:31:08.123456"),
    ("timestamptz", "2017-11-16T22:31:08.123456+00:00", "2017-11-16T22:31:08.123456Z"),
    ("timestamp_ns", "2017-11-16T22:31:08.123456789", "2017-11-16T22:31:08.123456789"),
    ("string", "it's \0 é", "it's \0 é"),
    ("uuid", UUID, UUID),
    ("binary", "000102ff", "AAEC/w=="),
    ({"type": "list", "element-id": 90, "element": "int", "element-required": False}, [1, None], [1, None]),
    (
        {
            "type": "map",
            "key-id": 91,
            "key": "string",
            "value-id": 92,
            "value": "int",
            "value-required": False,
        },
        {"keys": ["a"], "values": [1]},
        {"a": 1},
    ),
    (
        {"type": "struct", "fields": [column(93, "x", "int", initial_default=4), column(94, "y", "int")]},
        {},
        {"x": 4, "y": None},
    ),
]


def test_default_of_each_type_fills_older_files(lake, three):
    table = three(ID)
    table.append({STORED_ID: [1]})
    added = [
        column(10 + i, f"c{i}", kind, initial_default=given) for i, (kind, given, _) in enumerate(DEFAULTS)
    ]
    table.set_columns(ID, *added, column(50, "later", "int", write_default=1))
    [row] = lake.sql("SELECT * EXCLUDE id FROM other.t")
    assert list(row.values()) == [*(shown for _, _, shown in DEFAULTS), None]


def test_defaults_at_depth_and_in_filters_leave_stored_nulls_alone(lake, three):
    def columns(*more):
        def members(first):
            return {
                "type": "struct",
                "fields": [column(first, "x", "int"), *(one(first + 1) for one in more)],
            }

        items = {"type": "list", "element-id": 4, "element": members(20), "element-required": False}
        return ID, column(2, "box", members(10)), column(3, "items", items), *(one(5) for one in more)

    table = three(*columns())
    box = stored(2, "box", pa.struct([stored(10, "x", pa.int32())]))
    items = stored(3, "items", pa.list_(stored(4, "element", pa.struct([stored(20, "x", pa.int32())]))))
    table.append({STORED_ID: [1, 2], box: [{"x": 1}, None], items: [[{"x": 2}, None], None]})
    table.set_columns(*columns(lambda field_id: column(field_id, "y", "int", initial_default=7)))
    table.append({STORED_ID: [3], stored(5, "y", pa.int32()): [None]})
    assert [list(row.values()) for row in lake.sql("FROM other.t ORDER BY id")] == [
        [1, {"x": 1, "y": 7}, [{"x": 2, "y": 7}, None], 7],
        [2, None, None, 7],
        [3, None, None, None],
    ]
    assert [ids(lake, where) for where in ("y = 7", "y IS NULL", "box.y = 7")] == [[1, 2], [3], [1]]


@pytest.mark.parametrize("transform", ["identity", "day"])
@pytest.mark.parametrize("zone", [None, "UTC"])
def test_nanosecond_timestamps(lake, three, zone, transform):
    kind = "timestamptz_ns" if zone else "timestamp_ns"
    table = three(ID, column(2, "t", kind), partition={"source-id": 2, "transform": transform})
    paths = []
    for i, nanos in enumerate([DAY_NS - 1, DAY_NS + 1, 3 * DAY_NS + 1_001]):
        part = nanos // DAY_NS if transform == "day" else nanos
        columns = {STORED_ID: [i], stored(2, "t", pa.timestamp("ns", zone)): [nanos]}
        paths.append(table.append(columns, part, {2: [struct.pack("<q", nanos)] * 2}))
    result = lake.tarn("sql", "SELECT t FROM other.t WHERE id = 0", "--format", "json")
    assert json.loads(result.stdout) == [{"t": "1970-01-01T23:59:59.999999" + ("Z" if zone else "999")}]
    assert ("`t` is read to the microsecond" in result.stderr) == bool(zone)
    assert ids(lake, "t >= '1970-01-02'") == [1, 2]
    assert ids(lake, "t <= '1970-01-02'") == ([0, 1] if zone else [0])
    assert ids(lake, "t = '1970-01-04 00:00:00.000001001'") == [2]
    assert ids(lake, "t > TIMESTAMP '1970-01-03'") == ids(lake, "t::date = '1970-01-04'") == [2]
    assert ids(lake, "t < 'infinity'") == [0, 1, 2]
    with lake.serve("--no-scheduler") as server:
        assert server.call("GET", "/api/tarn/v1/tables/other.t")["partition_count"] == 3
    Path(paths[2]).unlink()
    assert ids(lake, "t < '1970-01-03'") == [0, 1]


@pytest.mark.parametrize("kind", ["timestamp", "timestamp_ns"])
def test_date_that_has_become_a_timestamp_keeps_its_bounds(lake, three, kind):
    table = three(ID, column(2, "t", "date"))
    table.append(
        {STORED_ID: [1], stored(2, "t", pa.date32()): [date(1970, 1, 11)]},
        bounds={2: [struct.pack("<i", 10)] * 2},
    )
    table.set_columns(ID, column(2, "t", kind))
    assert ids(lake, "t = '1970-01-11'") == ids(lake, "t > '1970-01-10'") == [1]


def test_unknown_type_is_null_and_unknown_transform_skips_nothing(lake, three):
    table = three(ID, column(2, "u", "unknown"), partition={"source-ids": [1, 2], "transform": "zorder"})
    table.append({STORED_ID: [1], stored(2, "u", pa.string()): ["ignored"]}, partition=99)
    assert lake.sql("FROM other.t WHERE id = 1 AND u IS NULL") == [{"id": 1, "u": None}]
    assert lake.json("describe", "other.t")["partition_by"] == ["zorder(id)"]


@pytest.mark.parametrize("kind", ["variant", "geometry(srid:4326)", "geography"])
def test_type_that_cannot_be_read_costs_only_the_queries_that_use_it(lake, three, kind):
    table = three(
        ID, column(2, "odd", kind), column(3, "box", {"type": "struct", "fields": [column(4, "odd", kind)]})
    )
    parts = pa.struct([("metadata", pa.binary()), ("value", pa.binary())])
    odd = {stored(2, "odd", parts): [{"metadata": b"\1\0\0", "value": b"\0"}]} if kind == "variant" else {}
    table.append({STORED_ID: [1], **odd})
    assert ids(lake) == lake.column("SELECT count(*) FROM other.t") == [1]
    assert lake.json("describe", "other.t")["columns"][1]["type"] == kind
    assert lake.column("SELECT name FROM (SHOW ALL TABLES)") == ["t"]
    assert lake.column("DESCRIBE other.t") == ["id", "odd", "box"]
    for name, query in (
        ("odd", "FROM other.t"),
        ("odd", "SELECT id FROM other.t WHERE odd IS NULL"),
        ("box", "SELECT box FROM other.t"),
    ):
        said = lake.error("sql", query)
        assert f"the column `{name}`" in said
        assert f"does not read the type {kind}" in said


def test_transform_follows_a_table_in_format_3(lake, three):
    table = three(ID, column(2, "odd", "variant"))
    path = table.append({STORED_ID: [1, 2, 4]})
    lake.pipeline(
        "total",
        {
            "source": {"sql": "SELECT sum(id)::long AS n FROM other.t"},
            "table": {"name": "my.total", "mode": "overwrite"},
        },
    )
    lake.tarn("run", "total", "--slot", slot(1))
    assert lake.column("SELECT n FROM my.total") == [7]
    table.delete_by_vectors({path: [1]})
    lake.tarn("run", "total", "--stale")
    assert lake.column("SELECT n FROM my.total") == [5]


@pytest.mark.parametrize("version", [1, 3])
def test_nothing_writes_to_another_format(lake, host, proxy, api, version):
    lake.configure(FORGET_AT_ONCE)
    feed = Feed(lake, api)
    for day in 1, 2:
        feed.run(day, [{"id": day}])

    def upgraded(request, pass_on):
        reply = pass_on(request)
        if request.path.endswith("/tables/items"):
            reply.body["metadata"]["format-version"] = version
        return reply

    proxy.add_rule(upgraded)
    folder = Path(path_of(lake.json("describe", feed.table)["location"]))
    before = checksums(folder), len(proxy.commits("items"))
    moved = lake.write("moved.yaml", {"catalog": "builtin", "warehouse": "moved", "state": "moved.db"})
    refusals = [
        feed.run(3, [{"id": 3}], status=2),
        lake.error("replay", "items", status=2),
        lake.error("import", lake.write("more.csv", "id\n4\n"), "--table", feed.table, status=2),
        lake.error("maintain", feed.table, status=2),
        lake.error("migrate", "--to", moved, status=2),
    ]
    for said in refusals:
        assert f"format version {version}, which Tarn reads but does not write" in said
    assert feed.table not in [one["table"] for one in lake.json("maintain")["tables"]]
    assert (checksums(folder), len(proxy.commits("items"))) == before
    assert (
        lake.column(f"SELECT id FROM {feed.table} ORDER BY id")
        == host.column(f"SELECT id FROM {feed.table} ORDER BY id")
        == [1, 2]
    )


@pytest.mark.parametrize("version", [1, 3])
def test_built_in_catalog_takes_no_other_format(lake, api, version):
    feed = Feed(lake, api)
    feed.run(1, [{"id": 1}])
    current = Path(path_of(feed.state()))
    other = current.with_name("other.metadata.json")
    other.write_text(json.dumps(json.loads(current.read_text()) | {"format-version": version}))
    with lake.serve("--no-scheduler") as server:
        body = {"name": "other", "metadata-location": feed.state().replace(current.name, other.name)}
        answer = server.call("POST", "/iceberg/v1/main/namespaces/shop/register", body, status=400)
    assert f"format version 2 only, and not {version}" in answer["error"]["message"]


def test_restored_table_in_another_format_keeps_its_files(lake, api):
    """A backup of an outside catalog is restored into the built-in one."""
    lake.configure(FORGET_AT_ONCE)
    feed = Feed(lake, api)
    for day in 1, 2:
        feed.run(day, [{"id": day}])
    file = Path(path_of(feed.state()))
    file.chmod(0o644)
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format-version": 3}))
    before = feed.state(), feed.stored("*.parquet")
    lake.tarn("maintain")
    assert (feed.state(), feed.stored("*.parquet")) == before
    assert lake.column(f"SELECT id FROM {feed.table} ORDER BY id") == [1, 2]
    moved = lake.write("moved.yaml", {"warehouse": "moved", "state": "moved.db"})
    assert "format version 3" in lake.error("migrate", "--to", moved, status=2)
    with lake.serve("--no-scheduler") as server:
        answer = server.call("GET", "/iceberg/v1/main/namespaces/shop/tables/items", status=400)
    assert file.name in answer["error"]["message"]
