"""PostgreSQL with a password, in a temporary folder."""

import os
import pwd
import secrets
import signal
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .process import Command, Service, free_port, installed, run, write_private


class Postgres(Service):
    """`settings` are those of postgresql.conf, such as `{"wal_level": "logical"}`."""

    user = "tarn"

    def __init__(self, folder: Path, settings: Mapping[str, str] | None = None) -> None:
        self.port, self.password = free_port(), secrets.token_hex(16)
        self.url = self.url_of("postgres")
        self.data = folder / "data"
        self.env = {"PGPASSWORD": self.password}
        self._programs = installed("postgres") / "bin"
        self._server = ["--host=127.0.0.1", f"--port={self.port}", f"--username={self.user}"]
        password_file = write_private(folder / "password", self.password)
        account: dict[str, Any] = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in folder, password_file:
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = [f"--username={self.user}", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8"]
        run([self._programs / "initdb", *options, "--locale=C", "--no-sync", "data"], cwd=folder, **account)
        listen = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-N", "200"]
        options = [f"--{name}={value}" for name, value in (settings or {}).items()]
        command: Command = [self._programs / "postgres", "-D", "data", *listen, *options]
        super().__init__(command, folder / "log", ready=self._accepts, stop=signal.SIGQUIT, **account)

    def url_of(self, database: str) -> str:
        return f"postgresql://{self.user}:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self, name: str | None = None) -> str:
        """The URL of an empty database."""
        name = name or f"lake_{secrets.token_hex(8)}"
        run(self.program("createdb", name), self.env)
        return self.url_of(name)

    def program(self, name: str, *arguments: str | Path) -> Command:
        """A client such as pgbench or pg_recvlogical, pointed at this server. It needs `env`."""
        return [self._programs / name, *self._server, *arguments]

    def client(self, url: str) -> Command:
        """psql in the database of this URL, which needs `env`. It ends at the first error."""
        options = ["--no-psqlrc", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"]
        return self.program("psql", *options, f"--dbname={url.rpartition('/')[2]}")

    def query(self, url: str, sql: str, timeout: float = 300) -> str:
        """What psql prints in the database of this URL: a line for each row."""
        return run([*self.client(url), "--command", sql], self.env, timeout).strip()

    def _accepts(self) -> bool:
        return "accepting" in run(self.program("pg_isready"), check=False)


@contextmanager
def postgres(settings: Mapping[str, str] | None = None) -> Iterator[Postgres]:
    # Not in a folder of the caller's, which the user that stands in for root may be unable to enter.
    with (
        tempfile.TemporaryDirectory(prefix="tarn-postgres-") as folder,
        Postgres(Path(folder), settings) as server,
    ):
        yield server
