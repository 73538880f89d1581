"""The engines. An engine's module is loaded only when a source uses it."""

from typing import Annotated

from checks.variants import Variants
from monitor.engines.source import Source

SOURCES: Variants[Source] = Variants(
    "source",
    {
        "duckdb": "monitor.engines.duckdb:DuckDBSource",
        "parquet": "monitor.engines.parquet:ParquetSource",
        "bigquery": "monitor.engines.bigquery:BigQuerySource",
        "iceberg": "monitor.engines.iceberg:IcebergSource",
        "trino": "monitor.engines.trino:TrinoSource",
    },
)
AnySource = Annotated[Source, SOURCES]
