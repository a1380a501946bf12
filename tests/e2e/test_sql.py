"""`tarn sql`: its output formats, and skipping files without losing a row."""

import csv
import io
import json
import re
from decimal import Decimal

import pytest
from harness import Lake

COLUMNS = {
    "price": "decimal(9,2)",
    "big": "decimal(38,2)",
    "day": "date",
    "clock": "time",
    "u": "uuid",
    "f": "float",
    "d": "double",
}


def record(n):
    day = f"2024-03-0{n // 10 + 1}"
    return {
        "id": n,
        "price": f"{n - 20}.25",
        "big": f"{(n - 20) * 10**25}.25",
        "day": day,
        "clock": f"10:{n:02}:00",
        "u": f"{n * 6:02x}000000-0000-0000-0000-000000000000",
        "f": n / 10,
        "d": "NaN" if n == 5 else n / 10,
        "ts": f"{day}T{n % 10:02}:00:00Z",
        "name": "aazé"[n // 10] * 20 + str(n),
        "note": "x" if n >= 35 else None,
        "late": n >= 30,
        "pos": {"x": n},
    }


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """`db.t` has four files of ten rows, one for each day; `db.b` has the same rows in four buckets."""
    lake = Lake(tmp_path_factory.mktemp("sql"))
    for name, term in [("t", "day(ts)"), ("b", "bucket(4, id)")]:
        table = {"name": f"db.{name}", "columns": COLUMNS, "partition_by": [term]}
        lake.pipeline(name, {"source": {"rows": [record(n) for n in range(40)]}, "table": table})
        lake.tarn("run", name)
    return lake


def query(lake, sql, table="db.t"):
    """The first row, and how many of the table's files were read for it."""
    done = lake.tarn("-v", "sql", sql, "--format", "json")
    return json.loads(done.stdout)[0], int(re.search(rf"{table}: reading (\d+) data file", done.stderr)[1])


@pytest.mark.parametrize(
    ("condition", "rows", "most_files"),
    [
        ("id = 9", 1, 1),
        ("id > 9 AND id < 20", 10, 1),
        ("id BETWEEN 9 AND 10", 2, 2),
        ("id IN (0, 39)", 2, 2),
        ("id = 0 OR id = 39", 2, 2),
        ("id > 39", 0, 0),
        ("id < 9.5", 10, 4),
        ("id <> 9", 39, 4),
        ("id = 0 OR late", 11, 4),
        ("NOT (id < 30)", 10, 1),
        ("price <= -11.25", 10, 1),
        ("price = 19.25", 1, 1),
        ("big < -110000000000000000000000000", 10, 1),
        ("day = '2024-03-02'", 10, 1),
        ("day < 'infinity'", 40, 4),
        ("clock >= '10:39:00'", 1, 1),
        ("u = 'ea000000-0000-0000-0000-000000000000'", 1, 4),  # a UUID has no bounds
        ("u < '10000000-0000-0000-0000-000000000000'", 3, 4),
        ("f = 0.9::float", 1, 1),
        ("f >= 3.9::float", 1, 1),
        ("d > 3.85", 2, 2),
        ("d = 'NaN'::double", 1, 4),
        ("ts >= '2024-03-04T09:00:00Z'", 1, 1),
        ("ts < '2024-03-02T01:00:00+01:00'", 10, 1),
        ("ts::date = '2024-03-02'", 10, 1),
        ("ts::date < '2024-03-02'", 10, 1),
        ("ts::date <= '2024-03-02'", 20, 2),
        ("ts::date > '2024-03-02'", 20, 2),
        ("ts::date >= '2024-03-02'", 30, 3),
        ("ts::date BETWEEN '2024-03-02' AND '2024-03-03'", 20, 2),
        ("ts::date > '2024-03-01' AND ts::date < '2024-03-04'", 20, 2),
        ("ts::date = '2024-03-01' OR ts::date = '2024-03-04'", 20, 2),
        ("ts::date = '2024-03-01' OR hour(ts) = 9", 13, 4),
        ("ts::date <> '2024-03-02'", 30, 4),
        ("ts::date NOT BETWEEN '2024-03-02' AND '2024-03-03'", 20, 4),
        ("ts::date < 'infinity'", 40, 4),
        ("ts::date = current_date", 0, 0),
        ("(ts + INTERVAL 20 HOUR)::date = '2024-03-02'", 10, 4),
        ("(ts AT TIME ZONE 'America/Lima')::date = '2024-03-01'", 10, 4),
        ("ts > now()", 0, 0),
        ("name = repeat('z', 20) || '29'", 1, 1),
        ("name LIKE 'é%'", 10, 1),
        ("name COLLATE NOCASE = repeat('Z', 20) || '29'", 1, 4),
        ("note IS NULL", 35, 4),
        ("note IS NOT NULL", 5, 1),
        ("note IS DISTINCT FROM 'x'", 35, 4),
        ("late = true", 10, 4),
        ("pos.x = 15", 1, 1),
    ],
)
def test_filter_skips_files_and_loses_no_row(filled, condition, rows, most_files):
    filtered, files = query(filled, f"SELECT list(id ORDER BY id) ids FROM db.t WHERE {condition}")
    truth, all_files = query(filled, f"SELECT list(id ORDER BY id) FILTER ({condition}) ids FROM db.t")
    assert (filtered, len(truth["ids"] or []), all_files) == (truth, rows, 4)
    assert files <= most_files


def test_restricted_query_touches_only_the_files_that_it_reads(lake):
    table = {"name": "db.t", "columns": COLUMNS, "partition_by": ["day(ts)"]}
    lake.pipeline("t", {"source": {"rows": [record(0), record(10)]}, "table": table})
    lake.tarn("run", "t")
    [other_day] = lake.folder.glob("warehouse/tables/db/*/data/*2024-03-02/*.parquet")
    other_day.unlink()
    assert lake.sql("SELECT id FROM db.t WHERE ts::date = '2024-03-01'", "--restricted") == [{"id": 0}]
    assert other_day.name in lake.error("sql", "SELECT id FROM db.t", "--restricted")


def test_equality_reads_one_bucket(filled):
    assert query(filled, "SELECT count(*) n FROM db.b WHERE id = 20", "db.b") == ({"n": 1}, 1)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT count(*) FROM (FROM db.t WHERE id = 1 UNION ALL FROM db.t WHERE id = 39)", 2),
        ("SELECT (SELECT count(*) FROM db.t) - count(*) FROM db.t WHERE id = 1", 39),
        ("SELECT y.id FROM db.t x JOIN db.t y ON y.id = x.id + 30 WHERE x.id = 1", 31),
        ("SELECT count(*) FROM db.b b LEFT JOIN db.t t ON t.id = b.id AND t.id < 5", 40),
        ("SELECT rank FROM (SELECT id, row_number() OVER (ORDER BY id) rank FROM db.t) WHERE id = 39", 40),
        ("WITH c AS MATERIALIZED (FROM db.t) SELECT count(*) FROM c x, c y WHERE x.id = 1 AND y.id > 29", 10),
        ("SELECT count(*) FROM (FROM db.t ORDER BY id LIMIT 15) WHERE id >= 10", 5),
        ("SELECT id FROM DB.T WHERE price > 0 ORDER BY id DESC LIMIT 1", 39),
        ("CREATE TEMP TABLE c AS FROM db.t; SELECT count(*) FROM c, db.t t WHERE t.id = 1", 40),
    ],
)
def test_filter_on_one_use_of_a_table_does_not_starve_another(filled, sql, expected):
    assert filled.column(sql) == [expected]


def test_json_keeps_every_digit_and_nesting(filled):
    assert filled.sql("SELECT big, day, clock, ts, u, note, late, pos, [f] fs FROM db.t WHERE id = 1") == [
        {
            **{key: record(1)[key] for key in ("day", "clock", "ts", "u", "note", "late", "pos")},
            "big": Decimal("-190000000000000000000000000.25"),
            "fs": [Decimal("0.1")],
        }
    ]


def test_csv_quotes_what_needs_it_and_tells_null_from_empty(lake):
    sql = """SELECT 'a,"b"' || chr(10) AS "x,y", '' e, NULL n, -1.50 d, '=1+1' f"""
    text = lake.tarn("sql", sql, "--format", "csv").stdout
    assert text == '"x,y",e,n,d,f\n"a,""b""\n","",,-1.50,\'=1+1\n'
    verbatim = lake.tarn("sql", sql, "--format", "csv", "--verbatim").stdout
    assert list(csv.reader(io.StringIO(verbatim)))[1] == ['a,"b"\n', "", "", "-1.50", "=1+1"]


def test_table_lines_its_columns_up(filled):
    lines = filled.tarn(
        "sql", "SELECT note, price FROM db.t WHERE id IN (0, 35) ORDER BY id"
    ).stdout.splitlines()
    rows = [line for line in lines if re.search(r"\w", line)]
    assert [row.split() for row in rows] == [["note", "price"], ["NULL", "-20.25"], ["x", "15.25"]]
    assert len({len(row) for row in rows}) == 1


@pytest.mark.parametrize(("form", "expected"), [("json", "[]\n"), ("csv", "id\n")])
def test_empty_result_is_well_formed(filled, form, expected):
    assert filled.tarn("sql", "SELECT id FROM db.t WHERE id < 0", "--format", form).stdout == expected


@pytest.mark.parametrize(
    ("sql", "says"),
    [("FROM db.missing", "db.b, db.t"), ("SELECT prize FROM db.t", "price"), ("SELEC 1", "syntax error")],
)
def test_mistake_is_explained(filled, sql, says):
    assert says in filled.error("sql", sql)


def test_query_cannot_change_a_table(filled):
    filled.error("sql", "DELETE FROM db.t")
    assert filled.column("SELECT count(*) FROM db.t") == [40]


def test_ref_reads_an_earlier_commit(lake):
    lake.pipeline("p", {"source": {"rows": [{"id": 1}]}, "table": "db.t"})
    lake.tarn("run", "p")
    commit = lake.json("log")[0]["hash"]
    lake.tarn("run", "p")
    counts = [lake.sql("SELECT count(*) n FROM db.t", "--ref", ref)[0]["n"] for ref in (commit[:10], "main")]
    assert counts == [1, 2]


def test_calendar_is_gregorian_in_every_locale(lake):
    lake.env["LC_ALL"] = "th_TH.UTF-8"  # whose years are Buddhist
    assert lake.column("SELECT year(TIMESTAMPTZ '2026-03-28 00:00:00Z')") == [2026]
