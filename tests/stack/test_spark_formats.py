"""Tables that Spark has written and deleted from, in each of Iceberg's formats."""

import json
import uuid
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from comparing import exact
from feed import slot
from pyiceberg.catalog.rest import RestCatalog

ON_READ = ", ".join(f"'write.{verb}.mode' = 'merge-on-read'" for verb in ("delete", "update", "merge"))
ROWS = """SELECT id, concat('s', id % 3) AS shelf, cast(id / 8 AS decimal(12, 3)) AS price,
    timestamp_seconds(id * 4000) AS time, named_struct('w', id, 'tags', array('a', 'b')) AS box
    FROM range({}, {})"""


class Shared:
    """A table of Spark's, in a catalog that the lake uses too."""

    def __init__(self, lake, spark, catalog):
        self.lake, self.spark, self.space = lake, spark, f"n{uuid.uuid4().hex[:8]}"
        self.name, self._catalog = f"{self.space}.t", catalog
        spark.sql(f"CREATE NAMESPACE {self.space}")

    def sql(self, query):
        return self.spark.sql(query.replace("$t", self.name))

    def create(self, version, rows, layout="PARTITIONED BY (shelf)"):
        properties = f"'format-version' = '{version}'" + (f", {ON_READ}" if version > 1 else "")
        self.sql(f"CREATE TABLE $t USING iceberg {layout} TBLPROPERTIES ({properties}) AS {rows}")

    def iceberg(self):
        return RestCatalog("reference", uri=self._catalog).load_table(self.name)

    def delete_formats(self):
        return {row[0] for row in self.sql("SELECT file_format FROM $t.delete_files")}

    def agreed(self, where="true"):
        """How many rows Spark and Tarn have, once they are seen to be the same ones."""
        row_type, query = self.iceberg().schema().as_struct(), f"SELECT * FROM {self.name} WHERE {where}"
        ours, theirs = (
            sorted((exact(row_type, row) for row in rows), key=repr)
            for rows in (self.lake.sql(query), self.sql(query))
        )
        assert ours == theirs
        if where == "true":
            assert self.lake.json("describe", self.name)["rows"] == len(ours)
        return len(ours)

    def change_schema(self, change):
        """Spark's SQL cannot give a column a default, so this asks Iceberg's Java catalog itself."""
        url = f"{self._catalog}/v1/namespaces/{self.space}/tables/t"
        opener = build_opener(ProxyHandler({}))
        with opener.open(url) as answer:
            schema = json.load(answer)["metadata"]["schemas"][-1]
        change(schema["fields"])
        updates = [
            {"action": "add-schema", "schema": schema},
            {"action": "set-current-schema", "schema-id": -1},
        ]
        body = json.dumps({"requirements": [], "updates": updates}).encode()
        opener.open(Request(url, body, {"Content-Type": "application/json"})).close()
        self.sql("REFRESH TABLE $t")


@pytest.fixture
def table(lake, spark, reference_catalog, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with spark.connected(lake.configure({"catalog": reference_catalog})):
        yield Shared(lake, spark, reference_catalog)


def change_rows(table):
    table.sql("DELETE FROM $t WHERE id % 7 = 1")
    table.sql("UPDATE $t SET price = -1, shelf = 'moved' WHERE id % 5 = 0")
    table.sql(
        f"""MERGE INTO $t t USING ({ROWS.format(90, 110)}) s ON t.id = s.id
        WHEN MATCHED AND s.id < 95 THEN DELETE
        WHEN MATCHED THEN UPDATE SET price = 0 WHEN NOT MATCHED THEN INSERT *"""
    )


@pytest.mark.parametrize(("version", "deletes"), [(1, set()), (3, {"PUFFIN"})])
def test_rows_that_spark_has_updated_and_deleted(table, lake, version, deletes):
    table.create(version, ROWS.format(0, 100))
    assert table.agreed() == 100
    change_rows(table)
    assert (table.iceberg().metadata.format_version, table.delete_formats()) == (version, deletes)
    assert table.agreed() == 93
    table.sql("ALTER TABLE $t REPLACE PARTITION FIELD shelf WITH days(time)")
    table.sql(f"INSERT INTO $t {ROWS.format(200, 210)}")
    table.sql("DELETE FROM $t WHERE id IN (2, 203)")
    assert table.agreed() == 101
    assert table.agreed("shelf = 's2' AND time > '1970-01-03'") > 0
    assert lake.json("verify")["problems"] == []

    source = {"sql": f"SELECT id, price FROM {table.name}"}
    lake.pipeline("copy", {"source": source, "table": {"name": f"{table.space}.copy", "mode": "overwrite"}})
    lake.tarn("run", "copy", "--slot", slot(1))
    table.sql("DELETE FROM $t WHERE id = 3")
    lake.tarn("run", "copy", "--stale")
    assert table.sql(f"SELECT count(*) FROM {table.space}.copy") == [(100,)]

    before = table.iceberg().metadata_location
    said = lake.error("import", lake.write("more.csv", "id\n1\n"), "--table", table.name, status=2)
    assert f"format version {version}, which Tarn reads but does not write" in said
    lake.tarn("maintain")
    assert table.iceberg().metadata_location == before


def test_upgraded_table_has_delete_files_beside_vectors(table):
    table.create(2, ROWS.format(0, 100))
    table.sql("ALTER TABLE $t SET TBLPROPERTIES ('write.delete.granularity' = 'partition')")
    table.sql(f"INSERT INTO $t {ROWS.format(100, 120)}")
    table.sql("DELETE FROM $t WHERE id % 4 = 0")
    table.sql("ALTER TABLE $t SET TBLPROPERTIES ('format-version' = '3')")
    table.sql("DELETE FROM $t WHERE id IN (3, 9)")
    assert table.delete_formats() == {"PARQUET", "PUFFIN"}
    assert table.agreed() == 88
    table.sql("CALL system.rewrite_data_files(table => '$t', options => map('rewrite-all', 'true'))")
    assert table.agreed() == 88


def test_large_vectors(table, lake):
    table.create(3, "SELECT id FROM range(0, 400000, 1, 1)", layout="")
    table.sql(
        "DELETE FROM $t WHERE id % 1000 = 1 OR (id < 70000 AND id % 3 = 0) OR id BETWEEN 140000 AND 300000"
    )
    query = f"SELECT count(*), cast(sum(id) AS bigint) FROM {table.name}"
    assert [tuple(row.values()) for row in lake.sql(query)] == table.sql(query)
    assert table.delete_formats() == {"PUFFIN"}


def test_column_defaults(table, lake):
    def add_columns(fields):
        def field(number, name, kind, value):
            return {"id": number, "name": name, "type": kind, "required": False, "initial-default": value}

        fields[-1]["type"]["fields"].append(field(100, "h", "int", 7))
        fields += [field(101, "note", "string", "none"), field(102, "fee", "decimal(9, 2)", "14.20")]

    table.create(3, ROWS.format(0, 10))
    table.change_schema(add_columns)
    table.sql("INSERT INTO $t (id, shelf, note, fee) VALUES (10, 's1', NULL, 1)")
    table.sql("UPDATE $t SET price = 0 WHERE id = 4")
    assert table.agreed() == 11
    assert lake.column(
        f"SELECT count(*) FROM {table.name} WHERE note = 'none' AND fee = 14.2 AND box.h = 7"
    ) == [10]


def test_variant_is_refused_by_name(table, lake):
    table.create(3, """SELECT id, parse_json('{"a": 1}') AS v FROM range(3)""", layout="")
    table.sql("DELETE FROM $t WHERE id = 1")
    assert lake.column(f"SELECT id FROM {table.name} ORDER BY id") == [0, 2]
    assert "does not read the type variant" in lake.error("sql", f"SELECT * FROM {table.name}")


def test_deletes_on_s3(s3_lake, spark):
    s3_lake.tarn("import", s3_lake.write("seed.csv", "id\n1\n"), "--table", "db.seed")
    with s3_lake.serve("--no-scheduler") as server, spark.connected(s3_lake):
        table = Shared(s3_lake, spark, None)
        table.create(2, ROWS.format(0, 100))
        change_rows(table)
        query = f"SELECT count(*), cast(sum(id) AS bigint) FROM {table.name}"
        [expected] = table.sql(query)
        assert table.delete_formats() == {"PARQUET"}
        assert [tuple(row.values()) for row in s3_lake.sql(query)] == [expected]
        [shown] = server.call("POST", "/api/tarn/v1/sql", {"query": query})["rows"]
        assert tuple(map(int, shown)) == expected
