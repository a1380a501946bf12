"""Zip archives, and compression that no name or header tells of."""

import gzip
import io
import struct
import zipfile
from decimal import Decimal

import pyarrow as pa
import pytest
from importing import column, import_file, parquet, workbook, zipped

CSV = b"id\n1\n2\n"


def ids(lake):
    return sorted(column(lake, "id"))


def crawl(lake, api, body, status=0, http=None, **source):
    api.serve(body)
    http = {"url": api.url, "retry": {"attempts": 1}, **(http or {})}
    lake.pipeline("p", {"source": {"http": http, **source}, "table": "db.t"})
    return lake.tarn("run", "p", status=status).stderr


def test_archive_may_hold_every_format(lake):
    files = {
        "a.csv": "id\n1\n",
        "deep/b.JSON": '[{"id": 2}]',
        "c.jsonl.gz": gzip.compress(b'{"id": 3}'),
        "d.parquet": parquet({"id": [4], "price": [Decimal("1.50")]}),
        "e.xlsx": workbook([["ID"], [5]]),
        "f.xml": "<a><b><id>6</id></b></a>",
        "g.zip": zipped({"land=de/h.csv": "id\n7\n"}),
        "__MACOSX/._a.csv": b"\0\5",
        "README": "hello",
    }
    said = import_file(lake, "in.zip", zipped(files))
    assert ids(lake) == [1, 2, 3, 4, 5, 6, 7]
    assert lake.sql("SELECT max(price) price, max(land) land FROM db.t") == [
        {"price": Decimal("1.50"), "land": "de"}
    ]
    assert "in.zip: skipped 1 file in it: README" in said


def test_later_file_of_an_archive_wins_a_merge(lake):
    files = {"2.csv": "id,t\n1,new\n", "1.csv": "id,t\n5,x\n6,x\n1,old\n"}
    import_file(lake, "in.zip", zipped(files), "--mode", "merge", "--key", "id")
    assert lake.column("SELECT t FROM db.t WHERE id = 1") == ["new"]


@pytest.mark.parametrize(
    ("content", "options", "says"),
    [
        ("id,t\n1,a\n2\n", "", "b.csv: line 3"),
        ("id\n1\nx\n", "--column id=long", "b.csv, line 3"),
        ("id;t\n1.234;a\n", "", "in.zip: b.csv, line 2"),
    ],
)
def test_error_names_the_file_in_the_archive(lake, content, options, says):
    assert says in import_file(
        lake, "in.zip", zipped({"a.csv": CSV, "b.csv": content}), *options.split(), status=1
    )


PACKED = {
    "gzip": gzip.compress(CSV),
    "zstd": pa.compress(CSV, "zstd", asbytes=True),
    "zip": zipped({"x.txt": CSV}),
}


@pytest.mark.parametrize("packing", PACKED)
def test_packing_is_known_by_its_bytes(lake, api, packing):
    crawl(lake, api, PACKED[packing], format="csv")
    import_file(lake, "in.csv", PACKED[packing])
    assert ids(lake) == [1, 1, 2, 2]


def test_compressed_answers_are_paged(lake, api):
    pages = {None: b'{"data": [{"id": 1}], "next": "b"}', "b": b'{"data": [{"id": 2}]}'}
    api.handler = lambda request: gzip.compress(pages[request.query.get("at")])
    http = {"url": api.url, "paginate": {"type": "cursor", "param": "at", "path": "next"}}
    lake.pipeline("p", {"source": {"http": http, "records": "data"}, "table": "db.t"})
    lake.tarn("run", "p")
    assert ids(lake) == [1, 2]


def test_response_may_be_an_archive_of_several_formats(lake, api):
    crawl(lake, api, zipped({"a.csv": CSV, "b.parquet": parquet({"id": [3]})}), format="zip")
    assert ids(lake) == [1, 2, 3]


def test_compressed_bytes_land_as_they_came(lake, api):
    api.serve(PACKED["gzip"])
    lake.pipeline("p", {"source": {"http": {"url": api.url}, "format": "bytes"}})
    lake.tarn("run", "p")
    assert [path.read_bytes() for path in lake.raw("**/page-*")] == [PACKED["gzip"]]


@pytest.mark.parametrize("packing", ["gzip", "zip"])
def test_credential_in_a_packed_answer_is_not_stored(lake, api, packing):
    lake.env["API_TOKEN"] = token = "made-up-0123456789"
    text = f"id,t\n1,{token}\n".encode()
    body = gzip.compress(text) if packing == "gzip" else zipped({"a.csv": text})
    http = {"auth": {"type": "bearer", "token": "${API_TOKEN}"}}
    said = crawl(lake, api, body, int(packing == "zip"), http, format="csv")
    assert "credential" in said
    assert not [
        path for path in lake.raw() if path.read_bytes() == body or token.encode() in path.read_bytes()
    ]


TOKEN = "made-up-0123456789"
HIDING = {
    "broken records": (zipped({"a.json": f'[{{"id": 1}}, {{"t": "{TOKEN}"'}), {"format": "zip"}),
    "another file": (zipped({"a.csv": CSV, "notes.txt": TOKEN * 9}), {"format": "zip"}),
    "cut short": (zipped({"a.csv": f"id\n{TOKEN * 9}\n"})[:-30], {"format": "zip"}),
    "around UTF-16 records": (
        f'{{"key": "{TOKEN}", "data": [{{"id": 1}}]}}'.encode("utf-16"),
        {"records": "data"},
    ),
}


@pytest.mark.parametrize("case", HIDING)
def test_answer_that_may_hide_a_credential_is_not_kept(lake, api, case):
    lake.env["API_TOKEN"] = TOKEN
    body, source = HIDING[case]
    said = crawl(lake, api, body, 1, {"auth": {"type": "bearer", "token": "${API_TOKEN}"}}, **source)
    assert TOKEN not in said
    assert body not in [path.read_bytes() for path in lake.raw()]


def claiming(size):
    """An archive whose directory gives its one file that size."""
    content = bytearray(zipped({"a.csv": CSV * 1000}))
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, size)
    struct.pack_into("<I", content, 22, size)
    return bytes(content)


def nested(levels, pack):
    return CSV if levels == 0 else pack(nested(levels - 1, pack), "a.csv" if levels == 1 else "a.zip")


def with_wrong_byte():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("a.csv", CSV)
    return out.getvalue().replace(CSV, b"id\n1\n3\n")


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("in.zip", claiming(4_000_000_000), "limit of 1.0 GB"),
        ("in.zip", claiming(10), "damaged"),
        ("in.zip", nested(5, lambda inner, name: zipped({name: inner})), "limit of 4"),
        ("in.csv", nested(5, lambda inner, _: gzip.compress(inner)), "limit of 4"),
        ("in.zip", with_wrong_byte(), "damaged"),
        ("in.zip", zipped({"a.csv": CSV})[:-10], "cut short"),
        ("in.zip", zipped({"a.txt": CSV}), "a.txt; set --format"),
        ("in.csv", b"BZh91AY&SY" + bytes(20), "bzip2"),
        ("in.csv", parquet({"id": [1]}), "--format to parquet"),
    ],
    ids=range(9),
)
def test_what_cannot_be_unpacked_is_named(lake, name, content, says):
    assert says in import_file(lake, name, content, status=1)


def test_limit_counts_every_level_and_can_be_raised(lake):
    content = zipped({"a.csv.gz": gzip.compress(b"id\n" + b"1\n" * 1_000_000)})
    assert "--max-unpacked-size" in import_file(
        lake, "in.zip", content, "--max-unpacked-size", "1MB", status=1
    )
    lake.tarn("import", "in.zip", "--table", "db.t", "--max-unpacked-size", "3MB")
    assert lake.column("SELECT count(*) FROM db.t") == [1_000_000]


def test_compressed_answer_is_held_to_the_size_of_a_page(lake, api):
    body = gzip.compress(b"id\n" + b"1\n" * 1_000_000)
    assert "max_page_size" in crawl(lake, api, body, 1, {"max_page_size": "1MB"}, format="csv")
