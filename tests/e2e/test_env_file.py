"""`.env`, `${NAME:-default}`, and the `.gitignore` that keeps secrets out of a repository."""

import subprocess

import pytest
from crawling import define, sent

SECRET = "CANARY7f3a91"


def value_sent(lake, api, template):
    api.serve([])
    define(lake, api, params={"v": template})
    lake.tarn("run", "items")
    return sent(api, "v")[-1]


@pytest.mark.parametrize(
    ("content", "value"),
    [
        (b"A=1\nV=plain\n", "plain"),
        (b"\xef\xbb\xbfV=two words \r\nB=2\r\n", "two words"),
        (b"# V=no\n\n  export V = spaced # why", "spaced"),
        (b"V=a#b=c$d\\n", "a#b=c$d\\n"),
        (b"V='a # \"b\" \\n' # why\n", 'a # "b" \\n'),
        (b'V="a\\nb\\"\r\nc"\nother.name=1', 'a\nb"\nc'),
        (b"V=first\nV=\n", ""),
    ],
)
def test_values_as_people_write_them(lake, api, content, value):
    lake.write(".env", content)
    assert value_sent(lake, api, "${V}") == value


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"A=1\n{SECRET}\n".encode(), ".env:2: expected NAME=VALUE"),
        (f"V: {SECRET}=\n".encode(), ".env:1: expected NAME=VALUE"),
        (f'A="1\n2"\nV="{SECRET}\n'.encode(), ".env:3: a quote is never closed"),
        (f'V="a"{SECRET}'.encode(), "after the closing quote"),
        (f"V=\u201c{SECRET}\u201d".encode(), "curly quotes"),
        (f"V={SECRET}".encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_a_mistake_names_its_line_and_shows_no_value(lake, api, content, message):
    lake.write(".env", content)
    define(lake, api, params={"v": "${V}"})
    error = lake.error("run", "items", status=2)
    assert message in error
    assert SECRET not in error


def test_the_environment_comes_first_and_the_default_last(lake, api):
    assert value_sent(lake, api, "${V:-http://a:1/b}|${W:-}") == "http://a:1/b|"
    lake.write(".env", "V=file\n")
    assert value_sent(lake, api, "${V:-default}") == "file"
    for value, wanted in [("set", "set"), ("", "default")]:
        lake.env["V"] = value
        assert value_sent(lake, api, "${V:-default}") == wanted
    define(lake, api, params={"v": "${V:-${W}}"})
    assert "${NAME:-default}" in lake.error("validate", status=2)


def test_it_serves_tarn_yaml_and_its_secrets_stay_out_of_the_lake_and_its_backups(lake, api, tmp_path):
    lake.write(".env", f"KEY={SECRET}\nPLACE=elsewhere\n")
    lake.configure({"warehouse": "${PLACE}", "state": "${STATE:-db/tarn.db}"})
    api.handler = lambda request: [{"echo": request.target}]
    define(lake, api, params={"api_key": "${KEY}"})
    assert SECRET not in lake.tarn("-v", "run", "items").stderr
    lake.tarn("backup", tmp_path / "copy")
    stored = [
        path
        for folder in (lake.folder / "elsewhere", lake.folder / "db", tmp_path / "copy")
        for path in folder.rglob("*")
    ]
    assert len(stored) > 20
    assert not any(SECRET.encode() in path.read_bytes() for path in stored if path.is_file())


def test_git_sees_no_secret_and_no_data_after_init(lake):
    lake.write(".gitignore", "*.log")
    for name in ("one", "two"):
        lake.tarn("init", "--name", name)
    lake.write(".env", f"KEY={SECRET}\n")
    lake.tarn("run", "one")
    assert (lake.folder / ".gitignore").read_text() == "*.log\n.env\n/warehouse/\n/state/\n"
    subprocess.run(["git", "init", "--quiet"], cwd=lake.folder, check=True)
    seen = subprocess.check_output(["git", "status", "--porcelain"], cwd=lake.folder, text=True)
    assert seen.split()[1::2] == [".gitignore", ".tarn/", "pipelines/", "tarn.yaml"]
