"""The DAGs that pipeline files become, as Airflow stores and restores them. No scheduler runs here."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from harness import TARN, Lake

from tools.stack.airflow import install_package
from tools.stack.process import installed, run

RUNS = 30
NOW = datetime.now(UTC)
# Its slots end about twelve hours from now, so none ends while the tests run.
DAILY = f"0 {(NOW.hour + 12) % 24} * * *"
ROWS = {"source": {"rows": [{"id": 1}]}, "table": {"name": "db.rows", "partition_by": ["slot"]}}
NEVER_CALLED = "http://127.0.0.1:1/"

SCHEDULES = {
    "quarter_hours": ("*/15 * * * *", "UTC", "2024-02-29T22:07:00Z"),
    "skipped_time": ("30 2 * * *", "Europe/Oslo", "2024-03-20"),
    "skipped_times": ("*/20 1-3 * * *", "America/New_York", "2024-03-09"),
    "repeated_time": ("30 2 * * *", "Europe/Oslo", "2024-10-20"),
    "repeated_hour": ("15,45 * * * *", "Europe/Oslo", "2024-10-26T20:00:00Z"),
    "every_hour_named": ("0 0-23 * * *", "America/New_York", "2024-11-03"),
    "skipped_midnight": ("@daily", "America/Santiago", "2024-09-01"),
    "half_hour_change": ("@hourly", "Australia/Lord_Howe", "2024-04-06"),
    "skipped_day": ("0 12 * * *", "Pacific/Apia", "2011-12-20"),
    "either_day": ("0 6 1,15 * MON", "Asia/Kathmandu", "2023-01-01"),
    "both_days": ("0 0 */2 * fri-sun", "UTC", "2023-01-01"),
    "open_step": ("5/20 22 31 jan-jun 7", "UTC", "2023-01-01"),
    "weekly": ("@weekly", "America/Los_Angeles", "2023-01-01"),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    lake = Lake(tmp_path_factory.mktemp("dags") / "lake")
    for name, (cron, zone, start) in SCHEDULES.items():
        lake.pipeline(name, {"schedule": cron, "timezone": zone, "start": start, "catchup": True, **ROWS})
    lake.pipeline("delayed", {"schedule": DAILY, "delay": "18h", "start": "2024-01-01", **ROWS})
    lake.pipeline("no_start", {"schedule": DAILY, "catchup": True, **ROWS})
    lake.pipeline("future", {"schedule": "@daily", "start": "2100-01-01T00:00:01Z", "paused": True, **ROWS})
    lake.pipeline("present", {"schedule": DAILY, "source": {"http": {"url": NEVER_CALLED}}})
    cursor = {"field": "id", "param": "from", "add": 1}
    source = {"http": {"url": NEVER_CALLED}, "incremental": cursor}
    lake.pipeline("incremental", {"schedule": DAILY, "source": source, "table": {"name": "db.chain"}})
    lake.pipeline("every", {"schedule": "@every 1m 7s", "start": "2024-01-01", "source": source})
    child = {
        "http": {"url": NEVER_CALLED + "{{ item.id }}", "for_each": {"pipeline": "present", "as": "item"}}
    }
    lake.pipeline("child", {"schedule": DAILY, "source": child})
    lake.pipeline("files", {"source": {"files": "*.csv"}, "table": {"name": "db.files"}})
    items = {"url": NEVER_CALLED + "{{ order.id }}", "for_each": {"stream": "orders", "as": "order"}}
    streams = {"orders": None, "items": {"source": {"http": items}}, "wrong": {"shedule": 1}}
    lake.pipeline(
        "shop",
        {
            "schedule": DAILY,
            "source": {"http": {"url": NEVER_CALLED + "{{ stream }}"}},
            "table": "shop.{{ stream }}",
            "streams": streams | {"slow": {"schedule": "@yearly"}},
        },
    )
    lake.pipeline("tap", {"schedule": DAILY, "source": {"command": {"run": "tap-x", "protocol": "singer"}}})
    lake.pipeline("left_out", ROWS)
    lake.pipeline("misspelt", {"shedule": DAILY, **ROWS})
    lake.pipeline("bad name!", ROWS)
    lake.pipeline("bad_name_", ROWS)
    return lake


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    return install_package(tmp_path_factory.mktemp("packages"))


@pytest.fixture(scope="module")
def dags(project, packages):
    home, probe = project.folder.parent, Path(__file__).with_name("airflow_probe.py")
    command = [
        installed("airflow") / "bin/python",
        "-P",
        probe,
        project.folder,
        home / "dags.json",
        str(RUNS),
    ]
    run(command, {"AIRFLOW_HOME": home, "PYTHONPATH": packages, "TARN": TARN, "TZ": "Asia/Tokyo"})
    dags = json.loads((home / "dags.json").read_text())
    assert all(name.startswith("lake.") for name in dags)
    return {name.removeprefix("lake."): dag for name, dag in dags.items()}


def times(texts):
    return tuple(map(datetime.fromisoformat, texts))


@pytest.mark.parametrize("name", SCHEDULES)
def test_data_intervals_are_tarns_slots(project, dags, name):
    runs = dags[name]["runs"]
    start, (_, end) = SCHEDULES[name][2], times(runs[-1]["interval"])
    slots = project.json("backfill", name, "--from", start, "--to", end.isoformat(), "--dry-run")
    assert len(slots) == RUNS
    assert [times(run["interval"]) for run in runs] == [times([slot["from"], slot["to"]]) for slot in slots]
    assert all(times([run["run_after"]]) == times(run["interval"])[1:] for run in runs)
    assert all(run["manual"] == run["interval"] for run in runs)


@pytest.mark.parametrize(("name", "delay"), [("delayed", 18), ("no_start", 0)])
def test_without_catching_up_the_first_run_is_the_latest_slot_whose_delay_has_passed(
    project, dags, name, delay
):
    first = dags[name]["runs"][0]
    start, end = times(first["interval"])
    assert start == datetime.fromisoformat(project.json("run", name)["slot"])
    assert datetime.fromisoformat(first["run_after"]) == end + timedelta(hours=delay) < NOW
    assert first["manual"] == first["interval"]


def test_a_files_streams_are_task_groups_of_one_dag(dags):
    shop = dags["shop"]
    assert {task.split(".")[0] for task in shop["tasks"]} == {"orders", "items", "wrong"}
    assert (shop["after"]["orders.push_job"], shop["after"]["items.push_job"]) == ([], ["orders.load"])
    assert shop["slot_from"]["items.load"] == "items.push_job"
    assert shop["runs"]
    assert shop["tags"] == ["broken", "shop", "tarn"]
    assert "shedule" in shop["doc_md"]
    assert dags["shop.slow"]["tags"] == ["shop", "tarn"]
    assert list(dags["tap"]["tasks"]) == ["discover_streams"]


def test_every_counts_from_1970_and_does_not_catch_up(dags):
    intervals = [times(run["interval"]) for run in dags["every"]["runs"]]
    assert {(start.timestamp() % 67, (end - start).total_seconds()) for start, end in intervals} == {(0, 67)}
    assert intervals[0][0] > NOW - timedelta(seconds=2 * 67)


def test_a_load_has_its_table_as_an_asset(dags):
    assert dags["files"]["assets"] == ["tarn://lake/db.files"]


def test_no_slot_before_the_start_is_run(dags):
    assert times(dags["future"]["runs"][0]["interval"])[0] == datetime(2100, 1, 2, tzinfo=UTC)


def test_only_the_file_can_ask_for_catching_up(dags):
    assert {name for name, dag in dags.items() if dag["catchup"]} == set(SCHEDULES)


def test_only_a_chain_of_crawls_runs_one_at_a_time(dags):
    limits = {name: dag["max_active_runs"] for name, dag in dags.items() if dag["max_active_runs"] != 4}
    assert limits == {"incremental": 1, "files": 1, "every": 1}


def test_tasks_and_settings_follow_the_file_and_the_options(dags):
    crawl = {"push_job": ["--no-wait"], "wait_for_completion": ["--timeout", "120s"]}
    assert dags["present"]["tasks"] == crawl | {"publish_nessie_signal": []}
    assert list(dags["files"]["tasks"]) == [*crawl, "publish_nessie_signal", "load"]
    assert list(dags["child"]["tasks"]) == ["wait_for_inputs", *crawl, "publish_nessie_signal"]
    assert dags["files"]["runs"] == []
    assert dags["files"]["retries"] == 3
    assert [name for name, dag in dags.items() if dag["is_paused_upon_creation"]] == ["future"]
    assert "left_out" not in dags


def test_later_stages_take_the_slot_that_tarn_gave_the_crawl(dags):
    assert dags["child"]["slot_from"] == {
        "wait_for_inputs": None,
        "push_job": "wait_for_inputs",
        "wait_for_completion": "push_job",
        "publish_nessie_signal": "push_job",
    }


def test_a_broken_file_becomes_a_dag_that_says_so_and_is_not_scheduled(dags):
    broken = [name for name, dag in dags.items() if "broken" in dag["tags"]]
    assert broken == ["bad_name__", "misspelt", "shop"]  # the last has one broken stream
    assert dags["misspelt"]["runs"] == []
    assert "pipelines/misspelt.yaml:1" in dags["misspelt"]["doc_md"]


def test_the_wheel_is_typed_and_has_the_binarys_version(project, packages):
    assert (packages / "tarn_airflow/py.typed").exists()
    version = project.tarn("--version").stdout.split()[-1]
    assert [path.name for path in packages.glob("*.dist-info")] == [f"tarn_airflow-{version}.dist-info"]
