"""Makes an Iceberg table of one Parquet file, merges each further one, and prints each merge's seconds.

usage: spark_merge_job.py CORES CLASS_PATH WAREHOUSE FILE...
"""

import sys
import time

from pyspark.sql import SparkSession

SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.driver.memory": "4g",
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.lake.type": "hadoop",
}
CREATE = """CREATE TABLE lake.bench.merged USING iceberg
            TBLPROPERTIES ('format-version' = '2', 'write.merge.mode' = 'merge-on-read')
            AS SELECT * FROM incoming"""
MERGE = """MERGE INTO lake.bench.merged t USING incoming s ON t.id = s.id
           WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""


def main(cores: str, class_path: str, warehouse: str, first: str, *rounds: str) -> None:
    settings = SETTINGS | {
        "spark.driver.extraClassPath": class_path,
        "spark.sql.catalog.lake.warehouse": warehouse,
        "spark.sql.shuffle.partitions": cores,  # the default of 200 is for a cluster
    }
    spark = SparkSession.builder.master(f"local[{cores}]").config(map=settings).getOrCreate()

    def timed(statement: str, file: str) -> float:
        start = time.perf_counter()
        spark.read.parquet(file).createOrReplaceTempView("incoming")
        spark.sql(statement)
        return time.perf_counter() - start

    timed(CREATE, first)
    for file in rounds:
        print(timed(MERGE, file))
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
