"""Copies the table `orders` into FOLDER, in the peers' own environment, and prints the seconds of the call.

usage: URL=... database_job.py duckdb|connectorx|dlt CORES FOLDER

Each peer imports only its own libraries, since dlt is timed as a whole process.
"""

import os
import sys
import time
from importlib.resources import files


def with_duckdb(url: str, cores: int, folder: str) -> float:
    import duckdb

    wheel = files("duckdb_extension_postgres_scanner")
    extension = wheel / f"extensions/v{duckdb.__version__}/postgres_scanner.duckdb_extension"
    options = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PER_THREAD_OUTPUT"
    with duckdb.connect(config={"threads": cores, "autoinstall_known_extensions": False}) as database:
        database.load_extension(str(extension))
        database.execute("SET preserve_insertion_order = false")
        start = time.perf_counter()
        database.execute(f"ATTACH '{url}' AS shop (TYPE postgres, READ_ONLY)")
        database.execute(f"COPY (FROM shop.public.orders) TO ? ({options})", [folder])
        return time.perf_counter() - start


def with_connectorx(url: str, cores: int, folder: str) -> float:
    import connectorx
    import pyarrow.parquet

    start = time.perf_counter()
    select = "SELECT * FROM orders"
    rows = connectorx.read_sql(url, select, return_type="arrow", partition_on="id", partition_num=cores)
    pyarrow.parquet.write_table(rows, f"{folder}/orders.parquet", compression="zstd", compression_level=1)
    return time.perf_counter() - start


def with_dlt(url: str, _cores: int, folder: str) -> float:
    import dlt
    from dlt.sources.sql_database import sql_database

    start = time.perf_counter()
    source = sql_database(url, table_names=["orders"], backend="pyarrow")
    pipeline = dlt.pipeline("bench", destination=dlt.destinations.filesystem(folder), dataset_name="bench")
    pipeline.run(source, table_format="iceberg")
    return time.perf_counter() - start


if __name__ == "__main__":
    peer = {"duckdb": with_duckdb, "connectorx": with_connectorx, "dlt": with_dlt}[sys.argv[1]]
    print(peer(os.environ["URL"], int(sys.argv[2]), sys.argv[3]))
