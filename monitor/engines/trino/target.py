"""A table in Trino, as the engine has found it."""

from collections.abc import Callable
from dataclasses import dataclass

from checks.schema import Schema
from checks.table import Table
from monitor.engines.engine import Row
from monitor.engines.trino import TrinoSource
from monitor.sql import terms


@dataclass(frozen=True)
class Target:
    table: Table
    path: tuple[str, ...]
    """Catalog, schema and table."""
    schema: Schema
    keys: tuple[str, ...]
    """Hive's partition columns."""
    fetch: Callable[[str], list[Row]]

    def relation(self, metadata: str = "") -> str:
        """The table in SQL, or one of its metadata tables, such as "$partitions"."""
        return quote(*self.path[:-1], self.path[-1] + metadata)


def quote(*parts: str) -> str:
    return terms.quote(TrinoSource.dialect, *parts)
