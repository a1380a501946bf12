"""The peers that copy the orders out of a database, and those that read PostgreSQL's log."""

from pathlib import Path

from pyiceberg.table import StaticTable

from bench.crawl import dlt_variables
from bench.harness import CORES, HERE, Outcome, SlowPeers, Usage, data_files, execute, expect_equal, measure
from tools.stack.postgres import Postgres
from tools.stack.process import properties, write_private

PUBLICATION = "peers"
DEBEZIUM_TIMEOUT = 1800  # it has no end of its own, so with a change too few it would wait for ever


def _job(environment: Path, peer: str, folder: Path) -> list[str | Path]:
    folder.mkdir()
    return [environment / "bin/python", "-I", HERE / "peers/database_job.py", peer, str(CORES), folder]


def copy_to_parquet(environment: Path, peer: str, url: str, folder: Path) -> Outcome:
    process, seconds = measure(_job(environment, peer, folder), {"URL": url, "HOME": str(folder)})
    return Outcome(Usage(float(seconds), process.peak_bytes), list(folder.glob("*.parquet")))


def copy_with_dlt(environment: Path, url: str, folder: Path) -> Outcome:
    usage, _ = measure(_job(environment, "dlt", folder), {"URL": url, **dlt_variables(folder)})
    table = StaticTable.from_metadata(str(max(folder.glob("bench/orders/metadata/*.metadata.json"))))
    return Outcome(usage, data_files(table))


def discard_changes(server: Postgres, database: str, slot: str, end: str) -> Usage:
    """pg_recvlogical, up to the position `end`."""
    options = [f"--dbname={database}", f"--slot={slot}", "--start", f"--endpos={end}", "--no-loop"]
    options += ["--option=proto_version=1", f"--option=publication_names={PUBLICATION}"]
    output = ["--file=/dev/null", "--fsync-interval=0"]
    usage, _ = measure(server.program("pg_recvlogical", *options, *output), server.env)
    return usage


def debezium_version(peers: SlowPeers) -> str:
    [jar] = peers.debezium.glob("debezium-embedded-*.jar")
    return jar.stem.removeprefix("debezium-embedded-").removesuffix(".Final")


def count_changes(
    peers: SlowPeers, server: Postgres, database: str, slot: str, changes: int, folder: Path
) -> Usage:
    """Debezium's embedded engine, from its start to the last of so many changes."""
    settings = {
        "name": "bench",
        "topic.prefix": "bench",
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
        "database.hostname": "127.0.0.1",
        "database.port": server.port,
        "database.user": server.user,
        "database.password": server.password,
        "database.dbname": database,
        "plugin.name": "pgoutput",
        "slot.name": slot,
        "publication.name": PUBLICATION,
        "publication.autocreate.mode": "disabled",
        "snapshot.mode": "no_data",
        "poll.interval.ms": 10,
    }
    file = write_private(folder / "debezium.properties", properties(settings))
    java = [str(peers.spark / "lib/jvm/bin/java"), "--class-path", f"{peers.debezium}/*"]
    java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", str(HERE / "peers/CountChanges.java")]
    seconds, counted = execute(["/usr/bin/timeout", str(DEBEZIUM_TIMEOUT), *java, file, str(changes)]).split()
    expect_equal("the changes that Debezium counted and those made", int(counted), changes)
    return Usage(float(seconds))
