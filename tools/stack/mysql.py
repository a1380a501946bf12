"""MySQL or MariaDB with a password, in a temporary folder."""

import getpass
import secrets
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from .process import Command, Service, StackError, free_port, installed, run, write_private

type Kind = Literal["mysql", "mariadb"]

_MARIADB = Path("/usr/sbin/mariadbd")


class MySQL(Service):
    """`settings` are the server's options, without the dashes. Stopping it is a crash.

    TLS is the default: MySQL signs a certificate itself, and MariaDB has none before 11.4.
    """

    user = "tarn"

    def __init__(self, folder: Path, kind: Kind = "mysql", settings: Mapping[str, str] | None = None) -> None:
        self.kind, self.port, self.password = kind, free_port(), secrets.token_hex(16)
        self.url = self.url_of("mysql")
        self.data = folder / "data"
        self.env = {"MYSQL_PWD": self.password}
        # Unless --no-defaults is first, the system's own settings are read.
        common = ["--no-defaults", f"--user={getpass.getuser()}", f"--datadir={self.data}"]
        common += ["--skip-name-resolve"]
        if kind == "mysql":
            programs = installed("mysql") / "bin"
            server, self._client = programs / "mysqld", programs / "mysql"
            common += ["--mysqlx=OFF"]
            run([server, *common, "--initialize-insecure"])
        else:
            if not _MARIADB.exists():
                raise StackError("On Debian: sudo apt-get install mariadb-server-core mariadb-client-core")
            server, self._client = _MARIADB, Path("/usr/bin/mariadb")
            run(["mariadb-install-db", *common, "--skip-test-db"])
        accounts = write_private(
            folder / "accounts.sql",
            f"CREATE USER IF NOT EXISTS {self.user}@'127.0.0.1' IDENTIFIED BY '{self.password}';\n"
            f"GRANT ALL ON *.* TO {self.user}@'127.0.0.1' WITH GRANT OPTION;\n"
            "DROP USER IF EXISTS root@localhost, root@'127.0.0.1', root@'::1';\n",
        )
        listen = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={folder / 'socket'}"]
        options = [f"--{name}={value}" for name, value in (settings or {}).items()]
        command: Command = [server, *common, *listen, f"--init-file={accounts}", *options]
        super().__init__(command, folder / "log", ready=self._answers)

    def url_of(self, database: str) -> str:
        return f"mysql://{self.user}:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self, name: str | None = None) -> str:
        """The URL of an empty database."""
        name = name or f"lake_{secrets.token_hex(8)}"
        self.query(self.url, f"CREATE DATABASE `{name}` CHARACTER SET utf8mb4")
        return self.url_of(name)

    def client(self, url: str) -> Command:
        """A session in the database of this URL, which needs `env`. It prints each result as it comes."""
        server = ["--host=127.0.0.1", f"--port={self.port}", f"--user={self.user}"]
        output = ["--batch", "--raw", "--skip-column-names", "--unbuffered"]
        options = [
            "--default-character-set=utf8mb4",
            "--local-infile",
            f"--database={url.rpartition('/')[2]}",
        ]
        if self.kind == "mysql":
            options.append("--get-server-public-key")  # to send the password where TLS is off
        return [self._client, "--no-defaults", *server, *output, *options]

    def query(self, url: str, sql: str, timeout: float = 300) -> str:
        """What the client prints in the database of this URL: a line for each row, with tabs."""
        return run([*self.client(url), "--execute", sql], self.env, timeout).strip()

    def _answers(self) -> bool:
        try:
            return self.query(self.url, "SELECT 1") == "1"
        except StackError:
            return False


@contextmanager
def mysql(kind: Kind = "mysql", settings: Mapping[str, str] | None = None) -> Iterator[MySQL]:
    # Not in a folder of the caller's, whose path may be too long for a socket.
    with (
        tempfile.TemporaryDirectory(prefix=f"tarn-{kind}-") as folder,
        MySQL(Path(folder), kind, settings) as server,
    ):
        yield server
