"""A table of every type of PostgreSQL's, and what the lake must have for it."""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID


@dataclass
class Unfit:
    text: str


def same(*texts):
    return {text: text for text in texts}


def unfit(*texts):
    return {text: Unfit(text) for text in texts}


def decimals(*texts):
    return {text: Decimal(text) for text in texts}


def integers(bits):
    return {str(number): number for number in (-(2 ** (bits - 1)), 0, 2 ** (bits - 1) - 1)}


INF, NAN = float("inf"), float("nan")
ODD_FLOATS = {"NaN": NAN, "Infinity": INF, "-Infinity": -INF, "-0": -0.0}
TEXTS = ("", "NULL", 'it\'s "a" \\ {b,c}', "line\nbreak\ttab\x01", "Zürich 東京 🦆", " padded ")
ID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
LONG_FRACTION = "0." + "0123456789" * 30 + "1"

OWN_TYPES = """
    CREATE TYPE mood AS ENUM ('sad', 'so, so', 'NULL');
    CREATE TYPE pair AS (a int, b text);
    CREATE TYPE floatrange AS RANGE (subtype = float8);
    CREATE DOMAIN price AS numeric(7, 3);
    CREATE DOMAIN net_price AS price;
    CREATE DOMAIN good_mood AS mood;
    CREATE DOMAIN counts AS int[];
"""

# For each type: Iceberg's, and what each value becomes.
SCALARS = {
    "bool": ("boolean", {"t": True, "f": False}),
    "int2": ("int", integers(16)),
    "int4": ("int", integers(32)),
    "int8": ("long", integers(64)),
    "oid": ("long", {"0": 0, "4294967295": 2**32 - 1}),
    "float4": ("float", ODD_FLOATS | {"3.4028235e38": (2 - 2**-23) * 2**127, "1e-45": 2**-149}),
    "float8": (
        "double",
        ODD_FLOATS
        | {text: float(text) for text in ("1.7976931348623157e308", "5e-324", "0.30000000000000004")},
    ),
    "numeric(9,2)": ("decimal(9, 2)", decimals("9999999.99", "-0.01", "0.00", "10000.00") | unfit("NaN")),
    "numeric(18,5)": ("decimal(18, 5)", decimals("-9999999999999.99999", "0.00001", "100000000.00000")),
    "numeric(38,0)": ("decimal(38, 0)", decimals("9" * 38, "-" + "9" * 38, "1" + "0" * 36)),
    "numeric(38,38)": ("decimal(38, 38)", decimals("0." + "9" * 38, "-0." + "0" * 37 + "1")),
    "numeric(3,-2)": ("decimal(5, 0)", decimals("99900", "-100")),
    "numeric(2,7)": ("decimal(7, 7)", decimals("0.0000099", "-0.0000001")),
    "numeric(39,1)": ("string", same("9" * 38 + ".9", "NaN")),
    "numeric": ("string", same("1.50", LONG_FRACTION, "1" + "0" * 500, "NaN", "Infinity", "-Infinity")),
    "money": ("decimal(19, 2)", decimals("-92233720368547758.08", "92233720368547758.07", "0.05")),
    "date": (
        "date",
        {"0001-01-01": date.min, "9999-12-31": date.max, "1969-12-31": date(1969, 12, 31)}
        | unfit("infinity", "-infinity", "0001-12-31 BC", "4713-01-01 BC", "10000-01-01", "5874897-12-31"),
    ),
    "timestamp": (
        "timestamp",
        {"0001-01-01": datetime.min, str(datetime.max): datetime.max}
        | {"1969-12-31 23:59:59.5": datetime(1969, 12, 31, 23, 59, 59, 500000)}
        | unfit("infinity", "-infinity", "4713-01-01 00:00:00 BC", "294276-12-31 23:59:59.999999"),
    ),
    "timestamptz": (
        "timestamptz",
        {"1883-01-01 12:00-04:56:02": datetime(1883, 1, 1, 16, 56, 2, tzinfo=UTC)}
        | {f"{datetime.max}Z": datetime.max.replace(tzinfo=UTC)}
        | {"0001-01-01 00:30+01": Unfit("0001-12-31 23:30:00+00 BC")}
        | unfit("infinity", "-infinity", "10000-01-01 00:00:10.5+00", "294276-12-31 23:59:59.999999+00"),
    ),
    "time": ("string", same("00:00:00", "24:00:00", "23:59:59.999999")),
    "timetz": ("string", same("24:00:00-15:59", "01:02:03.5+05:30")),
    "interval": (
        "string",
        {"1 mon -2 days 3.5 sec": "P1M-2DT3.5S", "0": "PT0S"} | same("P178000000Y", "infinity", "-infinity"),
    ),
    "uuid": ("uuid", {text: UUID(text) for text in (ID, "f" * 32, "0" * 32)}),
    "bytea": ("binary", {"\\x": b"", "\\x00ff5c22": b'\0\xff\\"'}),
    "text": ("string", same(*TEXTS)),
    "varchar(20)": ("string", same(*TEXTS)),
    "char(4)": ("string", {"ab": "ab  ", "": "    "}),
    '"char"': ("string", same("a", "\\377")),
    "name": ("string", same("pg_class", "")),
    "json": ("string", same('{"b":1,  "b":1e999}', "null", '"\\u0000"')),
    "jsonb": ("string", same("null", '{"n": 123456789012345678901234567890.5}') | {"[1,2]": "[1, 2]"}),
    "jsonpath": ("string", same('$."a"[*]')),
    "xml": ("string", same('<a b="1">é</a>')),
    "bit(3)": ("string", same("101")),
    "varbit": ("string", same("", "000000001")),
    "inet": ("string", same("192.0.2.1", "2001:db8::1/64")),
    "cidr": ("string", same("192.0.2.0/24")),
    "macaddr": ("string", same("08:00:2b:01:02:03")),
    "macaddr8": ("string", same("08:00:2b:01:02:03:04:05")),
    "point": ("string", same("(0.30000000000000004,NaN)")),
    "line": ("string", same("{1,-1,0}")),
    "lseg": ("string", same("[(0,0),(1,1)]")),
    "box": ("string", same("(1,1),(0,0)")),
    "path": ("string", same("[(0,0),(1,1)]", "((0,0),(1,1))")),
    "polygon": ("string", same("((0,0),(1,1),(1,0))")),
    "circle": ("string", same("<(0,0),1>")),
    "tsvector": ("string", same("'a':1A 'b'")),
    "tsquery": ("string", same("'a' & !'b'")),
    "int4range": ("string", same("empty", "(,)") | {"[1,2]": "[1,3)"}),
    "int8range": ("string", same("[1,)")),
    "numrange": ("string", same("(1.50,2]")),
    "daterange": ("string", same("[2026-02-01,infinity)")),
    "tsrange": ("string", same('["2026-02-01 00:00:00",)')),
    "tstzrange": ("string", {"[2026-02-01 02:00+02,)": '["2026-02-01 00:00:00+00",)'}),
    "int4multirange": ("string", same("{}", "{[1,2),[5,7)}")),
    "int8multirange": ("string", same("{[1,2)}")),
    "nummultirange": ("string", same("{[1.5,2]}")),
    "datemultirange": ("string", same("{[2026-02-01,)}")),
    "tsmultirange": ("string", same('{["2026-02-01 00:00:00",)}')),
    "tstzmultirange": ("string", same('{["2026-02-01 00:00:00+00",)}')),
    "pg_lsn": ("string", same("FFFFFFFF/FFFFFFFF")),
    "pg_snapshot": ("string", same("10:20:10,14")),
    "txid_snapshot": ("string", same("10:20:")),
    "xid": ("string", same("4294967295")),
    "xid8": ("string", same("18446744073709551615")),
    "cid": ("string", same("7")),
    "tid": ("string", same("(4294967295,65535)")),
    "aclitem": ("string", same("=r/tarn")),
    "refcursor": ("string", same("mine")),
    "int2vector": ("string", same("1 2")),
    "oidvector": ("string", same("1 2")),
    "regclass": ("string", same("pg_class")),
    "regtype": ("string", same("integer")),
    "regproc": ("string", same("now")),
    "regprocedure": ("string", same("abs(integer)")),
    "regoperator": ("string", same("+(integer,integer)")),
    "regnamespace": ("string", same("public")),
    "regrole": ("string", same("tarn")),
    "regconfig": ("string", same("english")),
    "regdictionary": ("string", same("simple")),
    "regcollation": ("string", same('"C"')),
    "mood": ("string", same("sad", "so, so", "NULL")),
    "good_mood": ("string", same("so, so")),
    "pair": ("string", same("(,)", '(1,"a b")')),
    "floatrange": ("string", same("[0.5,1.5)")),
    "net_price": ("decimal(7, 3)", decimals("-9999.999") | unfit("NaN")),
}
ODD_ARRAYS = {
    "counts": ("list<int>", {"{1,NULL}": [1, None]}),
    "counts[]": ("list<string>", {'{"{1,2}",NULL}': ["{1,2}", None]}),
    "int[]": ("list<int>", unfit("{{1,2},{3,4}}", "[0:1]={1,2}", "[-2:-2][1:1]={{1}}") | {"[1:1]={5}": [5]}),
    "int[][]": ("string", same("{{1,2},{3,4}}", "{1}", "{}")),
    "box[]": ("string", same("{(1,1),(0,0);(2,2),(1,1)}")),
    # What was read of an array that does not fit must not show in the next.
    "pg_catalog.date[]": (
        "list<date>",
        unfit("{2026-01-01,2026-01-02,infinity}") | {"{NULL,NULL}": [None, None]},
    ),
}


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def columns():
    """For each type: Iceberg's, and each value as SQL with what it becomes."""
    found = {}
    for kind, (theirs, values) in (SCALARS | ODD_ARRAYS).items():
        found[kind] = theirs, [(quoted(text), value) for text, value in values.items()]
        if kind in ODD_ARRAYS or kind == "box":
            continue
        fitting = {text: value for text, value in values.items() if not isinstance(value, Unfit)}
        elements = ",".join('"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"' for text in fitting)
        arrays = [(quoted(f"{{{elements},NULL}}"), [*fitting.values(), None]), ("'{}'", [])]
        found[f"{kind}[]"] = f"list<{theirs}>", arrays
    return found


COLUMNS = columns()
NAMES = {kind: f"c{number}" for number, kind in enumerate(COLUMNS)}
ROWS = 1 + max(len(values) for _, values in COLUMNS.values())  # the last is all nulls
CREATE = f"""{OWN_TYPES}
    CREATE TABLE every (id int PRIMARY KEY, {", ".join(f"{name} {kind}" for kind, name in NAMES.items())});"""


def cell(kind, row):
    values = COLUMNS[kind][1]
    return values[row] if row < len(values) else ("NULL", None)


INSERT = "".join(
    f"INSERT INTO every VALUES ({row}, {', '.join(cell(kind, row)[0] for kind in COLUMNS)});"
    for row in range(ROWS)
)


def assert_every_value(rows):
    """By repr, which tells -0.0 from 0.0, and takes NaN as equal to itself."""

    def spelled(value):
        if isinstance(value, list):
            return [spelled(item) for item in value]
        return value.isoformat() if isinstance(value, datetime) else repr(value)

    assert [row["id"] for row in rows] == list(range(ROWS))
    wrong = []
    for row in rows:
        aside = {name: Unfit(text) for name, text in json.loads(row["_unfit"] or "{}").items()}
        for kind, name in NAMES.items():
            assert name not in aside or row[name] is None
            literal, expected = cell(kind, row["id"])
            if spelled(found := aside.get(name, row[name])) != spelled(expected):
                wrong.append((kind, literal, found))
    assert wrong == []
