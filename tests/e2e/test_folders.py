"""Which files of a folder are read, what their folders add, and how they are known again."""

import gzip
import os
import shutil
from datetime import date

import pytest
from importing import column, parquet, types, workbook, zipped

ONE_ROW = {
    "csv": lambda n: f"id\n{n}\n",
    "json": lambda n: f'[{{"id": {n}}}]',
    "jsonl": lambda n: f'{{"id": {n}}}\n',
    "xml": lambda n: f"<a><b><id>{n}</id></b></a>",
    "parquet": lambda n: parquet({"id": [n]}),
    "xlsx": lambda n: workbook([["id"], [n]]),
}


def load(lake, *options):
    return lake.tarn("import", "in", "--table", "db.t", *options).stderr


def rows(lake):
    return sorted(lake.rows("db.t"), key=lambda row: row["id"])


def ids(lake):
    return sorted(column(lake, "id"))


@pytest.mark.parametrize("form", ONE_ROW)
def test_hive_folders_give_columns(lake, form):
    folders = [
        "city=S%C3%A3o%2FSul/n=1/day=2026-01-05",
        "city=a+b/n=__HIVE_DEFAULT_PARTITION__/day=2026-01-06",
    ]
    for n, folder in enumerate(folders):
        lake.write(f"in/{folder}/part.{form}", ONE_ROW[form](n))
    load(lake, "--partition-by", "day")
    assert rows(lake) == [
        {"id": 0, "city": "São/Sul", "n": 1, "day": date(2026, 1, 5)},
        {"id": 1, "city": "a+b", "n": None, "day": date(2026, 1, 6)},
    ]


@pytest.mark.parametrize("form", ["csv", "json", "parquet"])
@pytest.mark.parametrize(("months", "values"), [(["12", "01"], [12, 1]), (["01", "12"], ["01", "12"])])
def test_folder_column_keeps_its_type(lake, form, months, values):
    lake.pipeline("p", {"source": {"files": "in", "copy": True}, "table": "db.t"})
    for n, month in enumerate(months):
        lake.write(f"in/month={month}/part.{form}", ONE_ROW[form](n))
        lake.tarn("run", "p")
    assert [row["month"] for row in rows(lake)] == values
    lake.tarn("replay", "p")
    assert [row["month"] for row in rows(lake)] == values


@pytest.mark.parametrize(
    "content",
    ["id,Day\n1,noon\n", '{"id": 1, "day": "noon"}', parquet({"id": [1], "day": ["noon"]})],
    ids=range(3),
)
def test_files_own_column_is_kept_under_a_folder_of_its_name(lake, content):
    form = "parquet" if isinstance(content, bytes) else "json" if "{" in content else "csv"
    lake.write(f"in/day=2026-01-05/part.{form}", content)
    load(lake)
    assert rows(lake) == [{"id": 1, "day": "noon"}]


def test_folder_column_can_be_declared_and_be_a_key(lake):
    for zip_code in ("01234", "98765"):
        lake.write(f"in/zip={zip_code}/a.csv", "id\n1\n")
    load(lake, "--column", "zip=int", "--mode", "merge", "--key", "zip")
    assert (types(lake)["zip"], sorted(column(lake, "zip"))) == ("int", [1234, 98765])


def test_folders_around_the_project_give_none(lake):
    lake.folder = lake.folder / "env=prod"
    lake.write("in/a.csv", "id\n1\n")
    lake.write("tarn.yaml", {})
    load(lake)
    assert rows(lake) == [{"id": 1}]


@pytest.mark.parametrize("pattern", ["in", "in/**"])
def test_all_that_can_be_read_is_and_the_rest_is_named(lake, pattern):
    lake.write("in/a.csv", "id\n1\n")
    lake.write("in/B.CSV.GZ", gzip.compress(b"id\n2\n"))
    lake.write("in/c.xlsx", workbook([["id"], [3]]))
    lake.write("in/d.zip", zipped({"x.csv": "id\n4\n", "notes.md": "hello"}))
    for name in ("e.txt", "old/f.xls", "~$c.xlsx", "_SUCCESS", ".a.csv.crc"):
        lake.write(f"in/{name}", "id\n9\n")
    said = lake.tarn("import", pattern, "--table", "db.t").stderr
    assert ids(lake) == [1, 2, 3, 4]
    assert [name for name in ("e.txt", "f.xls", "notes.md", "~$", "SUCCESS", "crc") if name in said] == [
        "e.txt",
        "f.xls",
        "notes.md",
    ]


def test_unfinished_output_of_spark_is_skipped_and_named(lake):
    lake.write("in/a.csv", "id\n1\n")
    lake.write("in/_temporary/0/b.csv", "id\n2\n")
    assert "_temporary/0/b.csv" in load(lake)
    assert ids(lake) == [1]


def test_glob_takes_its_extension_in_any_case(lake):
    lake.write("a.csv", "id\n1\n")
    lake.write("b.CSV", "id\n2\n")
    lake.tarn("import", "*.csv", "--table", "db.t")
    assert ids(lake) == [1, 2]


def test_folder_of_unknown_files_asks_for_the_format(lake):
    lake.write("in/000000_0", "id\n1\n")
    assert "only 000000_0; set --format" in lake.error("import", "in", "--table", "db.t", status=2)
    load(lake, "--format", "csv")
    assert ids(lake) == [1]


@pytest.fixture
def inbox(lake):
    lake.pipeline("p", {"source": {"files": "in"}, "table": "db.t"})
    lake.write("in/a.csv", "id\n1\n")
    lake.write("in/b.csv", "id\n2\n")
    lake.tarn("run", "p")
    return lake.folder / "in"


def test_moved_file_is_not_new(lake, inbox):
    (inbox / "done").mkdir()
    (inbox / "a.csv").rename(inbox / "done/first.csv")
    assert "has moved" in lake.tarn("run", "p").stderr
    assert ids(lake) == [1, 2]
    assert lake.json("lineage", "db.t", "--where", "id = 1")[0]["url"].endswith("done/first.csv")
    lake.tarn("replay", "p")
    assert ids(lake) == [1, 2]

    lake.write("in/done/first.csv", "id\n3\n")
    lake.write("in/a.csv", "id\n4\n")
    lake.tarn("run", "p")
    assert ids(lake) == [2, 3, 4]


def test_move_is_known_after_a_recovery(lake, inbox):
    (inbox / "a.csv").rename(inbox / "c.csv")
    lake.tarn("run", "p")
    shutil.rmtree(lake.folder / "state")
    lake.tarn("recover")
    lake.write("in/c.csv", "id\n3\n")
    lake.tarn("run", "p")
    assert ids(lake) == [2, 3]


def test_file_that_is_moved_onto_another_takes_its_place(lake, inbox):
    (inbox / "a.csv").replace(inbox / "b.csv")
    for command in ("run", "run", "replay"):
        lake.tarn(command, "p")
        assert ids(lake) == [1]


def test_file_that_is_compressed_afterwards_is_not_doubled(lake, inbox):
    lake.write("in/a.csv.gz", gzip.compress((inbox / "a.csv").read_bytes()))
    (inbox / "a.csv").unlink()
    for command in ("run", "replay"):
        lake.tarn(command, "p")
        assert ids(lake) == [1, 2]


def test_place_of_a_file_that_went_into_another_is_free_again(lake, inbox):
    (inbox / "a.csv").replace(inbox / "b.csv")
    lake.tarn("run", "p")
    shutil.copy(inbox / "b.csv", inbox / "a.csv")
    for command in ("run", "run", "replay"):
        lake.tarn(command, "p")
        assert ids(lake) == [1, 1]


def test_file_that_is_packed_and_unpacked_again_is_not_doubled(lake, inbox):
    content = (inbox / "a.csv").read_bytes()
    for name, gone, body in [
        ("a.csv.gz", "a.csv", gzip.compress(content)),
        ("a.csv", "a.csv.gz", content),
    ] * 2:
        lake.write(f"in/{name}", body)
        (inbox / gone).unlink()
        for command in ("run", "replay"):
            lake.tarn(command, "p")
            assert ids(lake) == [1, 2]


def test_copy_is_new(lake, inbox):
    shutil.copy2(inbox / "a.csv", inbox / "c.csv")
    lake.tarn("run", "p")
    assert ids(lake) == [1, 1, 2]


def test_moved_file_does_not_win_a_merge_again(lake):
    for name, text in (("a", "old"), ("b", "new")):
        lake.write(f"in/{name}.csv", f"id,t\n1,{text}\n")
        load(lake, "--mode", "merge", "--key", "id")
    (lake.folder / "in/a.csv").rename(lake.folder / "in/z.csv")
    load(lake, "--mode", "merge", "--key", "id")
    assert column(lake, "t") == ["new"]


def test_file_that_moves_to_other_folders_gets_their_values(lake):
    lake.write("in/land=de/a.csv", "id\n1\n")
    load(lake)
    (lake.folder / "in/land=de").rename(lake.folder / "in/land=fr")
    load(lake)
    assert rows(lake) == [{"id": 1, "land": "fr"}]


def test_same_bytes_for_another_day_are_new(lake):
    for day in (1, 2):
        shutil.rmtree(lake.folder / "in", ignore_errors=True)
        lake.write(f"in/day={day}/stock.csv", "id\n1\n")
        load(lake)
    assert sorted(column(lake, "day")) == [1, 2]


def write_unseen(path, text):
    """Only a read could tell."""
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_file_of_the_same_size_and_time_is_not_read(lake, inbox):
    write_unseen(inbox / "a.csv", "id\n7\n")
    lake.write("in/b.csv", "id\n8\n")
    lake.tarn("run", "p")
    assert ids(lake) == [1, 8]


def test_touched_file_is_read_once(lake, inbox):
    (inbox / "a.csv").touch()
    assert "no new or changed file" in lake.tarn("run", "p").stdout
    write_unseen(inbox / "a.csv", "id\n7\n")
    assert "no new or changed file" in lake.tarn("run", "p").stdout
