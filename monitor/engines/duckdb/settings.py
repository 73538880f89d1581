"""Tables in a DuckDB file."""

from datetime import timedelta
from typing import Literal

from tablewatch.checks.fields import Duration
from tablewatch.checks.traits import FREE_READS, SourceTraits
from tablewatch.monitor.engines.embedded.settings import EmbeddedSource
from tablewatch.monitor.engines.source import RelativePath


class DuckDBSource(EmbeddedSource):
    """A source that is one DuckDB file."""

    type: Literal["duckdb"]
    path: RelativePath
    lock_wait: Duration = timedelta(seconds=10)

    engine = "tablewatch.monitor.engines.duckdb.engine:DuckDBEngine"
    traits = SourceTraits(FREE_READS, default_schema="main")
