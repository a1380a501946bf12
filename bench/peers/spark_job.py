"""Copies JSON to Parquet in Spark's own environment, and prints the seconds that it took.

usage: spark_job.py CORES SCHEMA QUERY SOURCE_FOLDER OUTPUT_FOLDER
"""

import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession

SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.driver.memory": "4g",
    "spark.sql.files.openCostInBytes": 64 * 1024,  # the default of 4 MB spreads small files over many tasks
    "spark.sql.parquet.compression.codec": "zstd",
    "spark.hadoop.parquet.compression.codec.zstd.level": 1,
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
}


def main(cores: str, schema: str, query: str, source: str, output: str) -> None:
    spark = SparkSession.builder.master(f"local[{cores}]").config(map=SETTINGS).getOrCreate()

    def copy(path: str) -> float:
        start = time.perf_counter()
        spark.read.schema(schema).json(path).createOrReplaceTempView("records")
        spark.sql(query).write.mode("overwrite").parquet(output)
        return time.perf_counter() - start

    copy(str(min(Path(source).iterdir())))  # loads the classes, which a standing session has done already
    print(copy(source))
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
