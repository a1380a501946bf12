"""The Python package, and what the recipe and the image repeat. tests/distribution installs the binary."""

import re
import tomllib
import zipfile
from pathlib import Path

import yaml
from harness import ROOT
from newcomer import output_of, published, tool

# The user's environment has the build backend, and Airflow is left out, so nothing is fetched.
OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
PACKAGE = ROOT / "python/tarn_airflow"
SOURCES = {path.name: path.read_bytes() for path in PACKAGE.iterdir() if path.is_file()}


def read(name):
    return yaml.safe_load((ROOT / name).read_text())


def pip(*args):
    return output_of(tool("python"), "-I", "-m", "pip", "--disable-pip-version-check", *args, *OFFLINE)


def check_installed(folder):
    assert {path.name: path.read_bytes() for path in folder.glob("tarn_airflow/*.*")} == SOURCES
    [about] = folder.glob("tarn_airflow-*.dist-info")
    assert "tarn_airflow.plugin:TarnPlugin" in (about / "entry_points.txt").read_text()
    assert "Requires-Dist: apache-airflow" in (about / "METADATA").read_text()
    assert (about / "licenses/LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def test_python_package_builds_as_a_wheel_that_installs(tmp_path):
    pip("wheel", "--wheel-dir", tmp_path, ROOT / "python")
    [wheel] = tmp_path.glob("tarn_airflow-*-py3-none-any.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if name.endswith(".pyc")]
    pip("install", "--target", tmp_path / "site", wheel)
    check_installed(tmp_path / "site")


def test_python_package_installs_from_a_git_url(tmp_path):
    url = published(tmp_path / "tarn.git")
    pip("install", "--target", tmp_path / "site", f"git+{url}#subdirectory=python")
    check_installed(tmp_path / "site")


def test_packages_have_the_version_of_the_binary(lake):
    wheel = tomllib.loads((ROOT / "python/pyproject.toml").read_text())["project"]
    conda = read("recipe/recipe.yaml")["package"]
    assert lake.tarn("--version").stdout == f"tarn {conda['version']}\n" == f"tarn {wheel['version']}\n"


def test_recipe_has_the_pins_of_the_build():
    build = dict(pin.split("=") for pin in read("env/build.yml")["dependencies"])
    assert read("recipe/variants.yaml")["cxx_compiler_version"] == [build.pop("gxx")]
    del build["gtest"], build["mold"]  # the package has no tests to build, and is linked only once
    needs = read("recipe/recipe.yaml")["requirements"]
    pins = [need.removesuffix(".*").split() for kind in ("build", "host", "run") for need in needs[kind]]
    assert dict(pin for pin in pins if len(pin) == 2) == build


def test_image_is_sent_all_that_the_build_reads():
    sent = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    needed = re.findall(
        r"(?:add_subdirectory\(|install\(FILES )(\w[\w/]*)", (ROOT / "CMakeLists.txt").read_text()
    )
    assert "src" in needed
    assert [path for path in [*needed, "tools/dev"] if not any(map(Path(path).is_relative_to, sent))] == []
