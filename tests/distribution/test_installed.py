"""Tarn is installed from a clone of a git URL, the clone is deleted, and what is left must work by itself."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import harness
import pytest
from harness import ROOT
from newcomer import COMPLETION_FILES, output_of, published
from test_transport import tls_server


@pytest.fixture
def clone(tmp_path):
    output_of("git", "clone", published(tmp_path / "tarn.git"), tmp_path / "clone")
    return tmp_path / "clone"


@pytest.fixture
def prefix(tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "TARN", str(tmp_path / "my prefix/bin/tarn"))
    yield tmp_path / "my prefix"
    shutil.rmtree(tmp_path / "my prefix", ignore_errors=True)  # pytest would keep it, and it is large


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def check_works_alone(prefix, libraries, lake):
    """`libraries` is the conda environment from which the binary must take all that it loads."""
    lake.env["LD_DEBUG"] = "files"
    demo = lake.tarn("demo", "demo")
    assert "0 refused" in demo.stdout
    [extension] = libraries.glob("duckdb/extensions/*/*/httpfs.duckdb_extension")
    over_s3 = lake.tarn("sql", f"LOAD '{extension}'")
    loaded = {
        Path(path).resolve() for path in re.findall(r"calling init: (.+)", demo.stderr + over_s3.stderr)
    }
    assert {libraries / "lib/libduckdb.so", extension} <= loaded
    foreign = {path.name for path in loaded if not path.is_relative_to(libraries)}
    assert {name for name in foreign if not re.match(r"ld-|lib(c|m|dl|rt|pthread|resolv)[.-]", name)} == set()
    del lake.env["LD_DEBUG"]

    assert (libraries / "share/zoneinfo/tzdata.zi").is_file()
    with tls_server(lake, "IP:127.0.0.1") as api:
        api.serve([{"id": 1}])
        source = {"http": {"url": api.url, "retry": {"attempts": 1}}}
        lake.pipeline("items", {"schedule": "@daily", "timezone": "Asia/Kolkata", "source": source})
        assert "certificate" in lake.error("run", "items")
        authorities = libraries / "ssl/cacert.pem"
        authorities.unlink()  # it may be a hard link into the package manager's cache
        shutil.copy(lake.folder / "ca.pem", authorities)
        assert lake.json("run", "items")["slot"].endswith("T18:30:00Z")

    with lake.serve("--no-scheduler") as server:
        assert b"<script" in server.request("GET", "/").body
    for shell, script in COMPLETION_FILES.items():
        assert (prefix / script).read_text() == lake.tarn("completions", shell).stdout
    assert (prefix / "share/licenses/tarn/LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def test_prefix_gets_a_tarn_that_works_alone_and_keeps_what_it_had(clone, prefix, lake):
    others = {"bin/other", "lib/libcurl.so.4", "share/zsh/site-functions/_other"}
    for name in others:
        (prefix / name).parent.mkdir(parents=True)
        (prefix / name).write_text("not Tarn's")
    output_of(clone / "dev", "install", prefix)
    [libraries] = prefix.glob("lib/tarn/*/")

    # Again, over a running server and over the libraries of an older version.
    (prefix / "lib/tarn/runtime-older").mkdir()
    others.add("lib/tarn/warehouse/page")
    (prefix / "lib/tarn/warehouse").mkdir()
    (prefix / "lib/tarn/warehouse/page").write_text("not Tarn's")
    with lake.serve("--no-scheduler") as server:
        output_of(clone / "dev", "install", prefix.name, cwd=prefix.parent)
        assert server.call("POST", "/api/tarn/v1/sql", {"query": "SELECT 42"})["rows"] == [["42"]]
    assert sorted(prefix.glob("lib/tarn/*/")) == [libraries, prefix / "lib/tarn/warehouse"]

    shutil.rmtree(clone)
    check_works_alone(prefix, libraries, lake)
    output_of(prefix / "lib/tarn/uninstall")
    assert files_under(prefix) == others
    assert {(prefix / name).read_text() for name in others} == {"not Tarn's"}


@pytest.mark.parametrize("name", ["bin/tarn", "lib/tarn/data"])
def test_files_that_are_not_of_an_installation_are_never_replaced(prefix, name):
    (prefix / name).parent.mkdir(parents=True)
    (prefix / name).touch()
    refusal = subprocess.run([ROOT / "dev", "install", prefix], capture_output=True, text=True)
    assert refusal.returncode == 1
    assert "was not put there by ./dev install" in refusal.stderr
    assert files_under(prefix) == {name}


def test_conda_package_brings_all_that_it_needs(clone, prefix, lake):
    advice = output_of(clone / "dev", "package").splitlines()[-1]
    command = advice.replace("--name tarn", '--yes --prefix "$0"')
    output_of("bash", "-c", command, prefix)
    [record] = prefix.glob("conda-meta/tarn-*.json")
    assert json.loads(record.read_text())["url"].startswith(clone.as_uri())

    shutil.rmtree(clone)
    check_works_alone(prefix, prefix, lake)
