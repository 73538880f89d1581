"""Delta Lake tables, on a disk or in a bucket."""

from typing import Literal

from tablewatch.monitor.engines.parquet.settings import ParquetSource


class DeltaSource(ParquetSource):
    """A source that is a folder of Delta tables, or one such table."""

    type: Literal["delta"]  # type: ignore[assignment]

    engine = "tablewatch.monitor.engines.delta.engine:DeltaEngine"
