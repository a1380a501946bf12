"""A table's rows and rounds of scattered changes to them, and the check of a table that has merged those."""

from dataclasses import dataclass
from pathlib import Path

from pyiceberg.table import Table

from bench.harness import Lake, Usage, expect_equal, parquet, query, quoted

TABLE = "bench.merged"
SUMS = "count(*), sum(hash(id, version, amount, label))"


@dataclass(frozen=True)
class KeyKind:
    name: str
    type: str
    sql: str  # of the row's number, n


INTEGERS = KeyKind("integer keys", "long", "n")
UUIDS = KeyKind("UUID keys", "string", "md5(n::VARCHAR)::UUID::VARCHAR")


@dataclass(frozen=True)
class Changes:
    """Parquet files: the first has every row, and each later one a round of changes."""

    key: KeyKind
    files: list[Path]

    @staticmethod
    def generate(folder: Path, key: KeyKind, rows: int, changed: int, rounds: int) -> "Changes":
        """A round changes one row at random in each of `changed` equal stretches of the table."""
        folder.mkdir(parents=True)
        files = [folder / f"{version:04}.parquet" for version in range(rounds + 1)]
        stretch = rows // changed
        statements = []
        for version, file in enumerate(files):
            picked = f"SELECT i * {stretch} + (hash(i + {version * changed}) % {stretch})::BIGINT AS n"
            numbers = f"({picked} FROM range({changed}) t(i))" if version else f"range({rows}) t(n)"
            statements.append(f"""
                COPY (SELECT {key.sql} AS id, {version}::BIGINT AS version,
                             (hash(n, {version}) % 1000000)::BIGINT AS amount,
                             'customer-' || hash({version}, n) % 50000 AS label FROM {numbers})
                TO {quoted(file)}""")
        query(";".join(statements))
        return Changes(key, files)

    def first(self, rounds: int) -> "Changes":
        return Changes(self.key, self.files[: rounds + 1])

    def merged(self) -> str:
        """SQL for the rows that a table must have in the end."""
        return f"""WITH changes AS (FROM {parquet(self.files[1:])}
                                    QUALIFY row_number() OVER (PARTITION BY id ORDER BY version DESC) = 1)
                   FROM {parquet(self.files[:1])} ANTI JOIN changes USING (id) UNION ALL FROM changes"""

    def check(self, writer: str, table: Table) -> None:
        found, expected = (query(f"SELECT {SUMS} FROM ({sql})") for sql in (rows_of(table), self.merged()))
        expect_equal(f"{writer}'s and the expected sums", found, expected)


def rows_of(table: Table, columns: str = "id, version, amount, label") -> str:
    """SQL for a table's rows, from the files that PyIceberg lists for each data file."""

    def local(uri: str) -> Path:
        return Path("/" + uri.removeprefix("file:").lstrip("/"))

    selects = []
    for task in table.scan().plan_files():
        select = f"SELECT {columns} FROM {parquet([local(task.file.file_path)])}"
        if deletes := [local(file.file_path) for file in task.delete_files]:
            select += f""" WHERE file_row_number NOT IN (SELECT pos FROM {parquet(deletes)}
                                                         WHERE file_path = {quoted(task.file.file_path)})"""
        selects.append(select)
    return " UNION ALL ".join(selects)


class MergingLake(Lake):
    def __init__(self, folder: Path, key: KeyKind) -> None:
        super().__init__(folder)
        columns = {"id": key.type, "version": "long", "amount": "long", "label": "string"}
        table = {"name": TABLE, "mode": "merge", "key": ["id"], "columns": columns}
        self.write("pipelines/merge.yaml", {"source": {"files": "*.parquet"}, "table": table})
        self.stored = 0

    def merge(self, file: Path) -> Usage:
        (self.folder / file.name).hardlink_to(file)
        return self.run("merge")

    def newly_written(self) -> int:
        """The bytes that the whole warehouse has gained since the last call. Only maintenance deletes any."""
        files = [path for path in (self.folder / "warehouse").rglob("*") if path.is_file()]
        before, self.stored = self.stored, sum(file.stat().st_size for file in files)
        return self.stored - before
