"""`init --database`, `doctor`, `verify --source`, `reset`, `rename` and `drop` on a real PostgreSQL."""

import json
import re
import stat
from uuid import uuid4

import pytest
from programs import files_with

from tools.stack.postgres import postgres as start_postgres

TABLES = """
    CREATE TABLE orders (id int PRIMARY KEY, total numeric(8, 2), tags text[]);
    INSERT INTO orders SELECT n, n, '{}' FROM generate_series(1, 3000) n;
    CREATE TABLE users (id int PRIMARY KEY, name text);
    INSERT INTO users VALUES (1, 'a'), (2, 'b');
"""


class Shop:
    """A database, and a pipeline file of the same name. Slots are the whole server's, so that is unique."""

    def __init__(self, lake, server):
        self.lake, self.server = lake, server
        self.name = f"shop_{uuid4().hex[:8]}"
        self.url = server.new_database(self.name)
        self.sql(TABLES)

    def sql(self, text):
        return self.server.query(self.url, text)

    def define(self, url=None, streams=None, schedule=None, **database):
        self.lake.env["DB_URL"] = url or self.url
        file = {"source": {"database": {"url": "${DB_URL}", **database}}, "table": "shop.{{ stream }}"}
        more = {"streams": streams, "schedule": schedule}
        return self.lake.pipeline(self.name, file | {key: value for key, value in more.items() if value})

    def run(self):
        return self.lake.tarn("run", self.name)

    def kept(self):
        """The slots and publications in the database."""
        slots = "SELECT slot_name::text FROM pg_replication_slots WHERE database = current_database()"
        return self.sql(f"{slots} UNION ALL SELECT pubname FROM pg_publication").split()

    def names(self):
        return self.lake.column("SELECT name FROM shop.users ORDER BY id")

    def verify(self, stream, status=0):
        command = "verify", "--source", f"{self.name}.{stream}", "--json"
        return json.loads(self.lake.tarn(*command, status=status).stdout)


@pytest.fixture
def shop(lake, source_postgres):
    return Shop(lake, source_postgres)


def test_init_and_one_run_mirror_a_database(shop, lake):
    shop.sql("CREATE SCHEMA audit; CREATE TABLE audit.log (line text)")
    printed = lake.tarn("init", "--database", shop.url).stdout
    assert "3 tables" in printed
    assert 'ALTER TABLE "audit"."log" REPLICA IDENTITY FULL;' in printed
    assert shop.kept() == []

    env = lake.folder / ".env"
    assert stat.S_IMODE(env.stat().st_mode) == 0o600
    assert ".env" in (lake.folder / ".gitignore").read_text().split()
    assert "3,000" not in lake.tarn("preview", shop.name).stdout
    assert shop.kept() == []

    shop.run()
    shop.sql("UPDATE users SET name = 'c' WHERE id = 2")
    shop.run()
    assert lake.column(f"SELECT name FROM {shop.name}.users ORDER BY id") == ["a", "c"]
    assert shop.server.password not in printed
    assert env.read_text().count(shop.server.password) == 1
    env.unlink()
    assert files_with(lake, shop.server.password) == []


def test_init_keeps_an_odd_password_whole(shop, lake):
    shop.sql(f"""CREATE ROLE {shop.name} LOGIN SUPERUSER PASSWORD 'p@ss/w "o#r$d\\'""")
    host = shop.url.rpartition("@")[2]
    lake.tarn("init", "--database", f"postgresql://{shop.name}:p%40ss%2Fw%20%22o%23r$d%5C@{host}")
    shop.run()
    assert len(lake.rows(f"{shop.name}.users")) == 2


def statements_in(findings):
    failed = [finding["message"] for finding in findings if finding["status"] == "failed"]
    return [
        sql for message in failed for sql in re.findall(r"(?:GRANT|ALTER|CREATE PUBLICATION) [^;]+;", message)
    ]


def test_doctor_names_the_sql_for_each_missing_setting_and_right(lake):
    with start_postgres() as server:
        shop = Shop(lake, server)
        shop.sql("CREATE ROLE reader LOGIN PASSWORD 'readers-password'")
        shop.sql("ALTER TABLE users ENABLE ROW LEVEL SECURITY")
        reader = f"postgresql://reader:readers-password@{shop.url.rpartition('@')[2]}"
        assert "wal_level = logical" in lake.tarn("init", "--database", shop.url, "--name", "daily").stdout
        assert "changes" not in (lake.folder / "pipelines/daily.yaml").read_text()

        shop.define(reader, changes=True)
        assert "wal_level" in lake.error("run", shop.name)
        assert shop.kept() == []
        first = statements_in(json.loads(lake.tarn("doctor", "--json", status=1).stdout))
        for part in "wal_level", "REPLICATION", "GRANT SELECT", "GRANT CREATE", "CREATE PUBLICATION":
            assert part in " ".join(first)
        for sql in first:
            shop.sql(sql)
        server.restart()

        shop.define(reader, changes=True, publication=shop.kept()[0])
        [last] = statements_in(json.loads(lake.tarn("doctor", "--json", status=1).stdout))
        shop.sql(last)
        assert "max_slot_wal_keep_size" in lake.tarn("doctor").stdout
        shop.run()
        assert shop.names() == ["a", "b"]
        assert "holds back" in lake.tarn("doctor").stdout


def test_verify_names_the_keys_that_differ(shop, lake):
    shop.sql("CREATE TABLE clicks (n int); INSERT INTO clicks VALUES (1), (1), (2)")
    shop.define()
    shop.run()
    assert lake.tarn("verify", "--source", shop.name).stdout.count("they agree") == 3

    shop.sql("DELETE FROM orders WHERE id = 7; INSERT INTO orders VALUES (4000)")
    shop.sql("UPDATE orders SET total = total + 0.01 WHERE id = 2500")
    shop.sql("UPDATE orders SET tags = NULL WHERE id = 9; INSERT INTO clicks VALUES (1)")
    orders = shop.verify("orders", status=1)
    assert (orders["missing"], orders["extra"]) == ([{"id": 4000}], [{"id": 7}])
    assert orders["different"] == [{"id": 9}, {"id": 2500}]
    assert (orders["source_rows"], orders["table_rows"], orders["ok"]) == (3000, 3000, False)
    clicks = shop.verify("clicks", status=1)
    assert (clicks["missing"], clicks["missing_count"], clicks["extra"]) == ([{"n": 1}], 1, [])
    whole = lake.tarn("verify", "--source", shop.name, status=1)
    assert '{"id":2500}' in whole.stdout
    assert f"{shop.name}.users" not in whole.stderr


def test_verify_goes_by_the_table_that_the_file_describes(shop, lake):
    orders = {"columns": {"cents": {"sql": "total * 100"}, "number": {"from": "id"}}, "where": "total > 5"}
    users = {"table": {"mode": "history"}, "source": {"database": {"exclude_columns": ["name"]}}}
    shop.define(streams={"orders": {"table": orders}, "users": users})
    shop.run()
    shop.sql("UPDATE orders SET total = 0 WHERE id = 1; DELETE FROM users WHERE id = 1")
    assert shop.verify("orders")["source_rows"] == 2995
    assert shop.verify("users", status=1)["extra"] == [{"id": 1}]
    shop.run()
    shop.sql("UPDATE users SET name = 'unread'")
    assert shop.verify("users")["table_rows"] == 1


def test_verify_tells_changes_on_their_way_from_wrong_rows(shop, lake):
    shop.define(changes=True)
    shop.run()
    shop.sql("UPDATE orders SET total = 0 WHERE id = 1")
    lake.tarn("run", shop.name, "--stage", "crawl")
    shop.sql("DELETE FROM orders WHERE id = 2; UPDATE orders SET id = 5000 WHERE id = 3")
    assert shop.verify("orders")["on_their_way"] == 4

    # A change that the log never had.
    publication = f"tarn_{shop.name}"
    shop.run()
    shop.sql(
        "SET allow_system_table_mods = on; UPDATE pg_class SET relpersistence = 'u' WHERE relname = 'orders'"
    )
    shop.sql("UPDATE orders SET total = 0 WHERE id = 4")
    shop.sql("UPDATE pg_class SET relpersistence = 'p' WHERE relname = 'orders'")
    shop.sql("UPDATE orders SET total = 0 WHERE id = 5")
    found = shop.verify("orders", status=1)
    assert (found["different"], found["on_their_way"]) == ([{"id": 4}], 1)
    assert shop.kept() == [publication] * 2

    lake.tarn("reset", f"{shop.name}.orders", "--yes")
    shop.run()
    assert shop.verify("orders")["on_their_way"] == 0


def test_verify_refuses_what_is_no_mirror(shop, lake):
    lake.pipeline("rows", {"source": {"rows": [{"id": 1}]}, "table": "a.b"})
    assert "`database` source" in lake.error("verify", "--source", "rows", status=2)
    shop.define()
    assert f"tarn run {shop.name}" in lake.error("verify", "--source", shop.name)


@pytest.mark.parametrize("schedule", [None, "@daily"])
def test_reset_makes_a_new_copy_and_a_history_goes_on(shop, lake, schedule):
    shop.define(
        changes=True, schedule=schedule, streams={"orders": None, "users": {"table": {"mode": "history"}}}
    )
    shop.run()
    shop.sql(f"SELECT pg_drop_replication_slot('tarn_{shop.name}')")
    shop.sql("UPDATE users SET name = 'c' WHERE id = 1; DELETE FROM orders WHERE id > 1")
    assert f"tarn reset {shop.name} --yes" in lake.error("run", shop.name)

    lake.tarn("reset", shop.name, "--yes")
    assert lake.column("SELECT count(*) FROM shop.orders") == [3000]
    lake.tarn("status", status=1)
    shop.run()
    shop.sql("UPDATE users SET name = 'd' WHERE id = 1")
    shop.run()
    assert lake.column("SELECT id FROM shop.orders") == [1]
    assert lake.column("SELECT name FROM shop.users ORDER BY id, _valid_from") == ["a", "c", "d", "b"]
    lake.tarn("status")


def test_a_table_that_is_added_or_reset_need_not_wait_for_the_next_slot(shop, lake):
    file = shop.define(schedule="@daily", tables=["users"])
    file.write_text(file.read_text().replace("source:", "source:\n  incremental: {field: id}"))
    shop.run()
    shop.sql("UPDATE users SET name = 'c' WHERE id = 1")
    lake.tarn("reset", f"{shop.name}.users", "--yes")
    file.write_text(file.read_text().replace("- users", "- '*'"))
    shop.run()
    assert shop.names() == ["c", "b"]
    assert lake.column("SELECT count(*) FROM shop.orders") == [3000]


def test_a_file_that_stops_following_the_log_frees_its_slot_first(shop, lake):
    shop.define(changes=True)
    shop.run()
    shop.define()
    assert f"tarn reset {shop.name}" in lake.error("run", shop.name, status=1)
    lake.tarn("reset", shop.name, "--yes")
    assert shop.kept() == []
    shop.run()
    assert shop.names() == ["a", "b"]


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_renamed_file_keeps_its_slot_and_drop_removes_it(shop, lake, by_hand):
    file = shop.define(changes=True)
    shop.run()
    if by_hand:
        file.rename(file.with_stem("store"))
        assert f"tarn rename {shop.name} store" in lake.error("run", "store")
    lake.tarn("rename", shop.name, "store")
    shop.sql("UPDATE users SET name = 'c' WHERE id = 1")
    assert [run["rows"] for run in lake.json("run", "store")] == [None, 1]
    assert shop.names() == ["c", "b"]
    assert shop.kept() == [f"tarn_{shop.name}"] * 2

    lake.tarn("drop", "--pipeline", "store", "--yes")
    assert shop.kept() == []
    assert [table["name"] for table in lake.json("tables")] == ["scraper.signals"]
    assert lake.raw("**/_manifest.json") == []


def test_drop_leaves_the_users_own_slot_and_publication(shop, lake):
    shop.sql("CREATE PUBLICATION own FOR ALL TABLES")
    shop.sql(f"SELECT pg_create_logical_replication_slot('{shop.name}', 'pgoutput')")
    shop.define(changes=True, publication="own", replication_slot=shop.name)
    shop.run()
    lake.tarn("drop", "--pipeline", shop.name, "--yes")
    assert shop.kept() == [shop.name, "own"]


def test_drop_never_leaves_a_slot_behind_in_silence(shop, lake):
    file = shop.define(changes=True)
    shop.run()
    lake.env["DB_URL"] = shop.url.replace(shop.server.password, "wrong")
    assert "cannot drop the replication slot" in lake.error("drop", "--pipeline", shop.name, "--yes")
    assert shop.names() == ["a", "b"]

    file.unlink()
    warning = lake.tarn("drop", "--pipeline", shop.name, "--yes").stderr
    for sql in re.findall(r"(?:SELECT|DROP) [^;]+;", warning):
        shop.sql(sql)
    assert shop.kept() == []
    assert lake.raw("**/_manifest.json") == []
