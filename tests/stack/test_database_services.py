"""A database's pipelines on outside services, and through backup, recovery and migration."""

import shutil

import pytest
import yaml
from backing_up import restore
from changing import status
from comparing import exact
from copying import BIG, Shop, gate
from lake_parts import StackLake
from migrating import migrate, switch
from postgres_types import CREATE, INSERT

TABLES = """
    CREATE TABLE orders (id serial PRIMARY KEY, v int DEFAULT 0, at timestamptz DEFAULT now());
    CREATE TABLE clicks (id serial, v int DEFAULT 0, at timestamptz DEFAULT now());
    ALTER TABLE clicks REPLICA IDENTITY FULL;
"""
CHANGES = """
    INSERT INTO orders DEFAULT VALUES; INSERT INTO clicks DEFAULT VALUES;
    UPDATE orders SET v = v + 1, at = now() WHERE id = 1;
"""
WAYS = {"whole": {}, "cursor": {"incremental": {"field": "at"}}, "log": {"changes": True}}


def define(lake, server):
    shop = Shop(lake, server, TABLES)
    for name, keys in WAYS.items():
        shop.define(name, **keys)
    return shop


def assert_goes_on(shop, *names):
    shop.sql(CHANGES)
    assert_run_brings_all(shop, *names)


def assert_run_brings_all(shop, *names):
    names = names or WAYS
    shop.run(*names)
    for table in "orders", "clicks":
        expected = shop.sql(f"SELECT id, v FROM {table} ORDER BY id").split()
        for name in names:
            assert [f"{row['id']}|{row['v']}" for row in shop.rows(f"{name}.{table}")] == expected, name


def assert_is_sound(lake):
    assert status(lake)["ok"]
    lake.tarn("verify")


def test_worker_reads_into_s3(lake, source_postgres, queue, s3):
    lake.s3, lake.warehouse = s3, queue.warehouse
    shop = define(lake, source_postgres)
    worker = queue.worker()
    for _ in range(3):
        assert_goes_on(shop)
    leaders = [run["run_id"] for run in lake.json("runs") if run["pipeline"] in WAYS]
    assert {queue.status(run_id)["worker_id"] for run_id in leaders} == {worker.name}
    assert len([uri for uri in lake.objects("raw/whole.orders/") if "/page-" in uri]) == 1
    assert_is_sound(lake)


def test_large_copy_by_a_worker_is_resumed_by_another(lake, source_postgres, queue, s3):
    lake.s3, lake.warehouse = s3, queue.warehouse
    shop = Shop(lake, source_postgres, BIG).define(connections=1, where=gate("id = 19000"))
    with shop.closed_gate():
        first = queue.worker(lease="1s")
        shop.run("shop", "--no-wait")
        shop.await_waiters(1)
        first.kill()
    second = queue.worker()
    shop.run()
    assert "kept 4 ranges" in second.log()
    assert shop.ids("big") == list(range(1, 20001))
    assert_is_sound(lake)


@pytest.mark.parametrize("catalog", ["lake", "nessie_lake"])
def test_state_in_postgres_is_used_and_recovered(request, source_postgres, postgres, catalog):
    lake = request.getfixturevalue(catalog).on_postgres(postgres)
    shop = define(lake, source_postgres)
    assert_goes_on(shop)
    assert_goes_on(shop)
    postgres.query(lake.setting("state"), "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    lake.tarn("recover")
    assert_goes_on(shop)
    assert_is_sound(lake)


def crawl_up_to_the_manifest(shop, name):
    """Leaves the lake as if the leader had died once its manifest was written."""
    lake = shop.lake
    before = shutil.copytree(lake.folder, lake.folder.with_name("before"))
    shop.sql(CHANGES)
    shop.run(name, "--stage", "crawl")
    for path in [*lake.raw(f"{name}.*/**/_*.json"), *(lake.folder / "warehouse/recovery").rglob("*")]:
        if path.is_file() and not (before / path.relative_to(lake.folder)).exists():
            path.unlink()


@pytest.mark.parametrize("name", WAYS)
def test_recovery_finds_the_streams_in_a_leaders_manifest(lake, source_postgres, name):
    shop = Shop(lake, source_postgres, TABLES).define(name, **WAYS[name])
    assert_goes_on(shop, name)
    crawl_up_to_the_manifest(shop, name)
    shutil.rmtree(lake.folder / "state")
    lake.tarn("recover")
    assert_run_brings_all(shop, name)
    assert_goes_on(shop, name)
    assert_is_sound(lake)


def test_restored_lake_goes_on_unless_the_log_has_moved_past_it(lake, source_postgres, tmp_path):
    shop = define(lake, source_postgres)
    assert_goes_on(shop)
    shop.sql(CHANGES)
    shop.run(*WAYS, "--stage", "crawl")
    lake.tarn("backup", tmp_path / "backup")
    shop.lake = restore(lake, tmp_path / "backup")
    assert_run_brings_all(shop)
    assert_goes_on(shop)
    assert_is_sound(shop.lake)

    shop.lake = restore(lake, tmp_path / "backup", "too-late")
    shop.run("whole", "cursor")  # which finishes the runs that the backup has
    assert_goes_on(shop, "whole", "cursor")
    assert "`tarn reset log" in shop.lake.error("run", "log")
    shop.lake.tarn("reset", "log", "--yes")
    assert_goes_on(shop)


def test_backup_of_a_copy_that_was_cut_short_restores(lake, source_postgres, tmp_path):
    shop = Shop(lake, source_postgres, BIG).define(connections=1, where=gate("id = 19000"))
    shop.kill_at_gate()
    lake.tarn("backup", tmp_path / "backup")
    shop.lake = restore(lake, tmp_path / "backup")
    assert shop.lake.raw("**/page-*") == []
    shop.run()
    assert shop.ids("big") == list(range(1, 20001))
    assert_is_sound(shop.lake)


def test_migrated_lake_goes_on(lake, source_postgres, postgres, s3, tmp_path):
    shop = define(lake, source_postgres)
    assert_goes_on(shop)
    shop.sql(CHANGES)
    shop.run(*WAYS, "--stage", "crawl")
    new = StackLake(tmp_path / "new").on_s3(s3).on_postgres(postgres)
    lake.env |= new.env
    migrate(lake, yaml.safe_load((new.folder / "tarn.yaml").read_text()))
    switch(lake)
    lake.s3, lake.warehouse = new.s3, new.warehouse
    assert_run_brings_all(shop)
    lake.tarn("replay", "log")
    assert_goes_on(shop)
    assert_is_sound(lake)


def test_engines_read_every_type(sql_engine, lakes, source_postgres):
    name = f"pg_{sql_engine.name}"
    shop = Shop(lakes.open, source_postgres, CREATE + INSERT).define(name)
    try:
        shop.run(name)
    finally:
        (lakes.open.folder / f"pipelines/{name}.yaml").unlink()  # the lake is shared
    row_type = lakes.open.iceberg(f"{name}.every").schema().as_struct()
    ours = lakes.open.iceberg(f"{name}.every").scan().to_arrow().to_pylist()
    theirs = sql_engine.rows(f"{name}.every")

    def cells(rows):
        rows = [exact(row_type, row) for row in rows]
        return {(row["id"], name): repr(value) for row in rows for name, value in row.items()}

    assert cells(theirs) == cells(ours)
