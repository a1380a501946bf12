"""A database of its own for a test, and the pipeline file that reads it."""

import secrets
import subprocess
from contextlib import contextmanager

from harness import wait_for
from stalling import running

# Five ranges, and pages of over a megabyte.
BIG = """
    CREATE TABLE big (id int PRIMARY KEY, v int, at timestamptz, noise text, filler text);
    INSERT INTO big SELECT n, 0, '2020-01-01Z'::timestamptz + n * interval '1s',
        encode(sha512(int4send(n)), 'hex'), repeat('x', 900) FROM generate_series(1, 20000) n;
"""


def gate(condition):
    """A `where` that lets every row through, and waits at some of them while a test has the gate closed."""
    return f"NOT ({condition}) OR pg_advisory_xact_lock_shared(1) IS NOT NULL"


class Shop:
    """The file NAME fills the tables NAME.STREAM."""

    def __init__(self, lake, server, sql="", options=""):
        self.lake, self.server = lake, server
        self.name = f"shop_{secrets.token_hex(6)}"
        server.query(server.url, f"CREATE DATABASE {self.name} {options}")
        self.url = self.url_for(server.user, "${DB_PASSWORD}")
        lake.env["DB_PASSWORD"] = server.password
        if sql:
            self.sql(sql)

    def url_for(self, user, password):
        return f"postgresql://{user}:{password}@127.0.0.1:{self.server.port}/{self.name}"

    def sql(self, sql):
        with self.session() as send:
            return send(sql)

    def numbers(self, query):
        return [int(line) for line in self.sql(query).split()]

    @contextmanager
    def session(self):
        """Gives a function that runs SQL on one connection, and returns what psql prints."""
        command = [*self.server.client(self.server.url_of(self.name)), "--quiet"]
        env = self.server.env | {"PGCLIENTENCODING": "UTF8"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=env, encoding="utf-8", **pipes) as psql:

            def send(sql, wait=True):
                psql.stdin.write(f"{sql};\n" + ("\\echo ===\n" if wait else ""))
                psql.stdin.flush()
                lines = []
                while wait and (line := psql.stdout.readline()) != "===\n":
                    assert line, "".join(lines)
                    lines.append(line)
                return "".join(lines).strip()

            yield send

    def use_reader(self, password="reading-only", limit=-1):
        """From now on, files log in as a new role that may only select from the tables that there are."""
        role = f"{self.name}_reader"
        self.sql(f"""
            CREATE ROLE {role} LOGIN CONNECTION LIMIT {limit} PASSWORD $pw${password}$pw$;
            GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}""")
        self.url = self.url_for(role, "${DB_PASSWORD}")
        self.lake.env["DB_PASSWORD"] = password
        return role

    def define(self, name="shop", table=None, incremental=None, streams=None, schedule=None, **database):
        source = {"database": {"url": self.url} | database}
        if database.get("changes"):  # the names of slots are shared by a server's databases
            source["database"]["replication_slot"] = f"{self.name}_{name}"
        file = {
            "schedule": schedule,
            "source": source | ({"incremental": incremental} if incremental else {}),
            "table": {"name": f"{name}.result" if "query" in database else name + ".{{ stream }}"}
            | (table or {}),
            "streams": streams,
        }
        self.lake.pipeline(name, {key: value for key, value in file.items() if value})
        return self

    def run(self, *args):
        return self.lake.tarn("run", *(args or ["shop"]))

    def rows(self, table):
        return sorted(self.lake.rows(table if "." in table else f"shop.{table}"), key=lambda row: row["id"])

    def ids(self, table):
        return [row["id"] for row in self.rows(table)]

    def tables(self):
        names = (table["name"] for table in self.lake.json("tables"))
        return sorted(name.removeprefix("shop.") for name in names if name.startswith("shop."))

    @contextmanager
    def closed_gate(self):
        with self.session() as send:
            send("SELECT pg_advisory_lock(1)")
            yield

    def kill_at_gate(self):
        with self.closed_gate(), running(self.lake, "run", "shop"):
            self.await_waiters(1)

    def connections(self, where):
        return int(
            self.sql(f"SELECT count(*) FROM pg_stat_activity WHERE datname = '{self.name}' AND {where}")
        )

    def await_waiters(self, count):
        """Until that many of the database's connections wait for a lock."""
        wait_for(lambda: self.connections("wait_event_type = 'Lock'") == count)


def finish(process):
    """What it has logged."""
    _, log = process.communicate(timeout=120)
    assert process.returncode == 0, log
    return log
