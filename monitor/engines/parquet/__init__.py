"""Tables that are Parquet files, or folders of them."""

from typing import TYPE_CHECKING, Literal

from monitor.engines.embedded_source import EmbeddedSource
from monitor.engines.source import Notes, RelativePath

if TYPE_CHECKING:
    from monitor.engines.parquet.engine import ParquetEngine


class ParquetSource(EmbeddedSource):
    type: Literal["parquet"]
    path: RelativePath

    def open(self, notes: Notes) -> "ParquetEngine":
        from monitor.engines.parquet.engine import ParquetEngine

        return ParquetEngine(self, notes)
