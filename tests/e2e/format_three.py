"""Writes a table in Iceberg's format 3, which PyIceberg cannot. The bitmaps are CRoaring's."""

import json
import struct
import uuid
import zlib
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from pyroaring import BitMap64

PATH_ID, POSITION_ID = 2147483546, 2147483545


def column(field_id, name, kind, **more):
    keys = {key.replace("_", "-"): value for key, value in more.items()}
    return {"id": field_id, "name": name, "required": False, "type": kind, **keys}


def stored(field_id, name, kind):
    return pa.field(name, kind, metadata={"PARQUET:field_id": str(field_id)})


def _record(name, *fields):
    members = [
        {"field-id": i, "name": key, "type": ["null", kind], "default": None} for i, key, kind in fields
    ]
    return {"type": "record", "name": name, "fields": members}


def _bounds(name):
    pair = [{"name": "key", "type": "int"}, {"name": "value", "type": "bytes"}]
    return {"type": "array", "items": {"type": "record", "name": name, "fields": pair}}


FILE = _record(
    "file",
    (134, "content", "int"),
    (100, "path", "string"),
    (101, "format", "string"),
    (102, "partition", _record("partition", (1000, "value", "long"))),
    (103, "rows", "long"),
    (104, "size", "long"),
    (125, "lower", _bounds("lower")),
    (128, "upper", _bounds("upper")),
    (143, "referenced", "string"),
    (144, "offset", "long"),
    (145, "length", "long"),
)
ENTRY = _record("entry", (0, "status", "int"), (2, "file", FILE))
LISTED = _record("listed", (500, "path", "string"), (517, "content", "int"), (515, "sequence", "long"))


def vector_blob(positions):
    bitmap = BitMap64(positions)
    bitmap.run_optimize()
    body = b"\xd1\xd3\x39\x64" + bitmap.serialize()
    return struct.pack(">I", len(body)) + body + struct.pack(">I", zlib.crc32(body))


class FormatThree:
    """Each change is one snapshot. `partition` is the table's one partition field, if it has any."""

    def __init__(self, folder, *columns, partition=None):
        folder.mkdir()
        self.folder, self._manifests = folder, []
        fields = [{"name": "part", "field-id": 1000, **partition}] if partition else []
        self.metadata = {
            "format-version": 3,
            "table-uuid": str(uuid.uuid4()),
            "location": str(folder),
            "last-sequence-number": 0,
            "last-updated-ms": 0,
            "last-column-id": 100,
            "next-row-id": 0,
            "schemas": [],
            "partition-specs": [{"spec-id": 0, "fields": fields}],
            "default-spec-id": 0,
            "last-partition-id": 1000,
            "sort-orders": [{"order-id": 0, "fields": []}],
            "default-sort-order-id": 0,
            "snapshots": [],
        }
        self.set_columns(*columns)

    def set_columns(self, *columns):
        self.metadata["current-schema-id"] = number = len(self.metadata["schemas"])
        self.metadata["schemas"].append({"type": "struct", "schema-id": number, "fields": columns})

    def append(self, columns, partition=None, bounds=None):
        """`columns` maps stored() fields to values, and `bounds` field ids to two byte strings."""
        file = self._parquet(columns, bounds) | {"content": 0, "partition": {"value": partition}}
        self._commit([file])
        return file["path"]

    def delete_by_file(self, path, positions, bounds=None):
        columns = {
            stored(PATH_ID, "file_path", pa.string()): [path] * len(positions),
            stored(POSITION_ID, "pos", pa.int64()): positions,
        }
        file = self._parquet(columns, bounds and {PATH_ID: [bound.encode() for bound in bounds]})
        self._commit([file | {"content": 1}])
        return Path(file["path"])

    def delete_by_vectors(self, positions_by_path):
        puffin, content, files, blobs = self._new("puffin"), b"PFA1", [], []
        for path, positions in positions_by_path.items():
            blob = vector_blob(positions)
            place = {"offset": len(content), "length": len(blob)}
            files.append({"referenced": path, "rows": len(positions), **place})
            properties = {"referenced-data-file": path, "cardinality": str(len(positions))}
            kind = {"type": "deletion-vector-v1", "fields": [], "snapshot-id": -1, "sequence-number": -1}
            blobs.append(kind | place | {"properties": properties})
            content += blob
        footer = json.dumps({"blobs": blobs}).encode()
        size = puffin.write_bytes(content + b"PFA1" + footer + struct.pack("<II", len(footer), 0) + b"PFA1")
        self._commit(
            [file | {"content": 1, "path": str(puffin), "format": "PUFFIN", "size": size} for file in files]
        )
        return puffin

    def _new(self, extension):
        return self.folder / f"{uuid.uuid4()}.{extension}"

    def _parquet(self, columns, bounds):
        path, rows = self._new("parquet"), pa.table(list(columns.values()), schema=pa.schema(list(columns)))
        pq.write_table(rows, path, row_group_size=100_000)
        file = {"path": str(path), "format": "PARQUET", "rows": rows.num_rows, "size": path.stat().st_size}
        for end, name in enumerate(("lower", "upper")):
            file[name] = [{"key": key, "value": ends[end]} for key, ends in (bounds or {}).items()]
        return file

    def _avro(self, schema, records):
        with self._new("avro").open("wb") as out:
            fastavro.writer(out, schema, records)
        return out.name

    def _commit(self, files):
        number = self.metadata["last-sequence-number"] + 1
        manifest = self._avro(ENTRY, [{"status": 1, "file": file} for file in files])
        self._manifests.append({"path": manifest, "content": files[0]["content"], "sequence": number})
        snapshot = {"snapshot-id": number, "sequence-number": number, "timestamp-ms": number}
        self.metadata["snapshots"].append(snapshot | {"manifest-list": self._avro(LISTED, self._manifests)})
        self.metadata |= {"last-sequence-number": number, "current-snapshot-id": number}
