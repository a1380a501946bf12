"""Other engines merge rounds of changes into an Iceberg table. Each gives the seconds of a round."""

import statistics
import time
from pathlib import Path

import pyarrow.parquet
from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.table import StaticTable

from bench.changes import Changes
from bench.harness import CORES, HERE, SlowPeers, execute
from bench.peers.files import spark_variables

SPARK_WARM_UP_ROUNDS = 3


def pyiceberg_upsert(folder: Path, changes: Changes) -> float:
    """One round only, as it is slow."""
    changes = changes.first(1)
    catalog = InMemoryCatalog("bench", warehouse=f"file://{folder}")
    catalog.create_namespace("bench")
    first = pyarrow.parquet.read_table(changes.files[0])
    table = catalog.create_table("bench.merged", first.schema)
    table.append(first)
    start = time.perf_counter()
    table.upsert(pyarrow.parquet.read_table(changes.files[1]), join_cols=["id"])
    seconds = time.perf_counter() - start
    changes.check("PyIceberg", table)
    return seconds


def spark_merge(peers: SlowPeers, folder: Path, changes: Changes) -> float:
    jars = ":".join(map(str, peers.jars.glob("spark/iceberg-spark-runtime-*.jar")))
    job: list[str | Path] = [HERE / "peers/spark_merge_job.py", str(CORES), jars, folder, *changes.files]
    printed = execute([peers.spark / "bin/python", "-I", *job], spark_variables(peers.spark, folder.parent))
    metadata = folder / f"bench/merged/metadata/v{len(changes.files)}.metadata.json"
    changes.check("Spark", StaticTable.from_metadata(str(metadata)))
    return statistics.median(map(float, printed.split()[SPARK_WARM_UP_ROUNDS:]))
