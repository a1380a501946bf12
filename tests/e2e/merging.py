"""A merge table whose files are large enough for position deletes, and ways to look at those."""

import pyarrow.parquet as pq
from feed import Feed, path_of
from pyiceberg.manifest import DataFileContent


class Stock(Feed):
    """Keeps in `expected` the day on which each id was last loaded."""

    def __init__(self, lake, api, rows=100, **table):
        super().__init__(lake, api, **{"mode": "merge", "key": ["id"]} | table)
        self.day, self.expected = 0, {}
        self.upsert(*range(rows))

    def upsert(self, *ids):
        self.day += 1
        self.expected |= dict.fromkeys(ids, self.day)
        return self.run(self.day, [{"id": id, "day": self.day, "shelf": id % 2} for id in ids])

    def check(self):
        assert self.values("id", "day") == sorted(self.expected.items())
        assert self.lake.json("describe", self.table)["rows"] == len(self.expected)
        table = self.iceberg()
        data, deletes = live_files(table)
        assert {path for file in deletes for path, _ in named_rows(file)} <= {one.file_path for one in data}

    def deleted(self):
        """How many rows each delete file names."""
        return sorted(file.record_count for file in live_files(self.iceberg())[1])


def live_files(table):
    """The data files, and the delete files."""
    manifests = table.current_snapshot().manifests(table.io)
    files = [entry.data_file for manifest in manifests for entry in manifest.fetch_manifest_entry(table.io)]
    data = [file for file in files if file.content == DataFileContent.DATA]
    return data, [file for file in files if file.content != DataFileContent.DATA]


def named_rows(delete_file):
    rows = pq.ParquetFile(path_of(delete_file.file_path)).read().to_pylist()
    return [(row["file_path"], row["pos"]) for row in rows]
