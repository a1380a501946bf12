"""Loads paged trades into the Iceberg table FOLDER/bench/trades, in dlt's own environment.

usage: dlt_job.py records|arrow URL FOLDER
"""

import sys
from typing import Any

import dlt
import pyarrow
from dlt.sources.rest_api import rest_api_resources

DECIMALS = ("price", "qty", "quoteQty")


def as_records(pages: Any) -> Any:
    """Declares the columns, and leaves the conversion to dlt."""

    def in_seconds(trade: dict[str, Any]) -> dict[str, Any]:
        trade["time"] /= 1000  # dlt reads a number as seconds since 1970
        return trade

    columns = {name: {"data_type": "decimal", "precision": 18, "scale": 8} for name in DECIMALS}
    return pages.add_map(in_seconds).apply_hints(columns=columns | {"time": {"data_type": "timestamp"}})


def as_arrow(pages: Any) -> Any:
    """Converts each page in the user's own code, so that dlt's normalizer has nothing left to do."""
    types = dict.fromkeys(DECIMALS, pyarrow.decimal128(18, 8)) | {"time": pyarrow.timestamp("ms", "UTC")}

    def convert(page: list[dict[str, Any]]) -> Any:
        table = pyarrow.Table.from_pylist(page)
        if table:
            yield table.cast(pyarrow.schema((f.name, types.get(f.name, f.type)) for f in table.schema))

    return pages | dlt.transformer(convert, name="converted")


def main(form: str, url: str, folder: str) -> None:
    paginator = {"type": "page_number", "base_page": 1, "total_path": None}
    endpoint = {"path": "trades", "data_selector": "$", "paginator": paginator}
    [pages] = rest_api_resources(
        {"client": {"base_url": url}, "resources": [{"name": "pages", "endpoint": endpoint}]}
    )
    pipeline = dlt.pipeline("bench", destination=dlt.destinations.filesystem(folder), dataset_name="bench")
    trades = {"records": as_records, "arrow": as_arrow}[form](pages)
    pipeline.run(trades, table_name="trades", table_format="iceberg")


if __name__ == "__main__":
    main(*sys.argv[1:])
