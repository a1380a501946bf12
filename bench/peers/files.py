"""The peers that turn a folder of JSON files into Parquet. Each times only its own call."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow
import pyarrow.json
from pyiceberg.catalog.memory import InMemoryCatalog

from bench.harness import (
    BUILD,
    CORES,
    HERE,
    Outcome,
    Usage,
    connect,
    data_files,
    execute,
    expect_equal,
    quoted,
)
from bench.workloads import Workload


def simdjson_scan(source: Path) -> Outcome:
    seconds, scanned = execute([BUILD / "bin/simdjson_scan", str(CORES), source]).split()
    expect_equal("the bytes scanned and given", int(scanned), sum(f.stat().st_size for f in source.iterdir()))
    return Outcome(Usage(float(seconds)), [])


def duckdb_copy(select: str, folder: Path) -> Outcome:
    options = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PER_THREAD_OUTPUT"
    with connect() as database:
        database.execute("SET preserve_insertion_order = false")
        start = time.perf_counter()
        database.execute(f"COPY ({select}) TO {quoted(folder)} ({options})")
        return Outcome(Usage(time.perf_counter() - start), list(folder.iterdir()))


def pyiceberg_append(workload: Workload, source: Path, folder: Path) -> Outcome:
    def parse(text: bytes, schema: pyarrow.Schema) -> pyarrow.Table:
        options = pyarrow.json.ParseOptions(explicit_schema=schema)
        return pyarrow.json.read_json(pyarrow.BufferReader(text), parse_options=options)

    def read(file: Path) -> pyarrow.Table:
        if file.suffix == ".jsonl":
            return parse(file.read_bytes(), workload.arrow_records)
        # Arrow reads only lines that are objects, so an array becomes the one value of such a line.
        schema = pyarrow.schema({"page": pyarrow.list_(pyarrow.struct(workload.arrow_records))})
        page = parse(b'{"page":%b}' % file.read_bytes(), schema)["page"].chunk(0)
        return pyarrow.Table.from_struct_array(page.flatten())

    catalog = InMemoryCatalog("bench", warehouse=f"file://{folder}")
    catalog.create_namespace("bench")
    start = time.perf_counter()
    with ThreadPoolExecutor(CORES) as pool:
        rows = workload.arrow_columns(pyarrow.concat_tables(pool.map(read, source.iterdir())))
    properties = {
        "write.parquet.compression-level": "1",
        # PyIceberg has a thread for each file, and this size is of the rows in memory.
        "write.target-file-size-bytes": str(rows.nbytes // (2 * CORES)),
    }
    table = catalog.create_table("bench.loaded", rows.schema, properties=properties)
    table.append(rows)
    return Outcome(Usage(time.perf_counter() - start), data_files(table))


def spark_variables(environment: Path, scratch: Path) -> dict[str, str]:
    return {
        "PATH": f"{environment}/bin:/usr/bin:/bin",
        "JAVA_HOME": str(environment / "lib/jvm"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(scratch),
    }


def spark_copy(environment: Path, workload: Workload, source: Path, folder: Path) -> Outcome:
    python, variables = environment / "bin/python", spark_variables(environment, folder.parent)
    job = [str(CORES), workload.spark_records, workload.spark_columns, str(source), str(folder)]
    seconds = execute([python, "-I", HERE / "peers/spark_job.py", *job], variables)
    return Outcome(Usage(float(seconds)), list(folder.glob("*.parquet")))
