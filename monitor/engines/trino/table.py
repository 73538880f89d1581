"""A table in Trino, as the engine has found it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tablewatch.checks.schema import Schema
from tablewatch.checks.table import Table
from tablewatch.monitor.engines.engine import Row
from tablewatch.monitor.engines.trino.settings import TrinoSource
from tablewatch.monitor.sql import terms


@dataclass(frozen=True)
class TrinoTable:
    """A table whose layout is being read, and the way to query it."""

    table: Table
    path: tuple[str, ...]
    """Catalog, schema and table."""
    schema: Schema
    keys: tuple[str, ...]
    """Hive's partition columns."""
    fetch: Callable[[str], Sequence[Row]]

    def relation(self, metadata: str = "") -> str:
        """The table in SQL, or one of its metadata tables, such as "$partitions"."""
        return quote(*self.path[:-1], self.path[-1] + metadata)


def quote(*parts: str) -> str:
    return terms.quote(TrinoSource.dialect, *parts)
