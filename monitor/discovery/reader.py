"""Reads the data of a source that sends no bill. Small embedded tables share a statement."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any, cast

import numpy
from numpy.typing import NDArray

from tablewatch.checks.periods import ALL
from tablewatch.monitor.engines.engine import Engine
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.packing import packed
from tablewatch.monitor.model.errors import BadQuery
from tablewatch.monitor.model.runs import Cost
from tablewatch.monitor.sql.table_sql import RELATION

if TYPE_CHECKING:
    from tablewatch.monitor.engines.embedded.engine import EmbeddedEngine

Columns = list[NDArray[Any]]

_SMALL_ROWS = 200_000
_MOST_TABLES_PER_STATEMENT = 50


class Reader:
    """What runs a query on a table, which the query calls `RELATION`. Its engine is connected."""

    sample_rows = 100_000

    def __init__(self, engine: Engine[Any], at: datetime) -> None:
        self.engine, self._at = engine, at

    def read(self, layout: Layout, sql: str, width: int) -> Columns:
        rows = self.engine.execute(self._on(layout, sql), Cost(), self._at)
        return [_array([row[index] for row in rows]) for index in range(width)]

    def read_ahead(self, wanted: Iterable[tuple[Layout, str]]) -> None:
        """Gets ready for these calls of `read`, where that saves time."""

    def _on(self, layout: Layout, sql: str) -> str:
        return sql.replace(RELATION, self.engine.relation(layout, [ALL]))


class EmbeddedReader(Reader):
    """A reader for DuckDB, which hands over whole columns."""

    sample_rows = 500_000

    def __init__(self, engine: Engine[Any], at: datetime) -> None:
        super().__init__(engine, at)
        self._embedded = cast("EmbeddedEngine[Any]", engine)
        self._ahead: dict[str, Columns] = {}

    def read(self, layout: Layout, sql: str, width: int) -> Columns:
        """Reads in stored order, so that a sample, and the guess made from it, is repeatable."""
        query = self._on(layout, sql)
        if query in self._ahead:
            return self._ahead.pop(query)
        return self._fetch(f"SET SESSION preserve_insertion_order = true; {query}")

    def read_ahead(self, wanted: Iterable[tuple[Layout, str]]) -> None:
        alike: dict[str, dict[str, int]] = defaultdict(dict)
        for layout, sql in wanted:
            if layout.size is not None and layout.size <= _SMALL_ROWS:
                alike[sql][self._on(layout, sql)] = layout.size
        batches = [
            batch
            for sizes in alike.values()
            for batch in packed(sizes, _SMALL_ROWS, _MOST_TABLES_PER_STATEMENT)
        ]
        self._ahead.clear()
        self._embedded.spread(self._read_together, batches, lean=True)
        self._embedded.allow(*self._embedded.limits)

    def _read_together(self, queries: list[str]) -> None:
        tagged = (f"SELECT {number} AS tag, * FROM ({sql})" for number, sql in enumerate(queries))
        with suppress(BadQuery):  # each is then read alone, which finds the one at fault
            tags, *columns = self._fetch(" UNION ALL ".join(tagged))
            for number, query in enumerate(queries):
                rows = numpy.flatnonzero(tags == number)
                self._ahead[query] = [column[rows] for column in columns]

    def _fetch(self, sql: str) -> Columns:
        found = self._embedded.fetch(sql, lambda cursor, sql: cursor.execute(sql).fetchnumpy())
        return list(found.values())


def _array(values: list[Any]) -> NDArray[Any]:
    """A server's hashes may be signed, unsigned or decimal."""
    if any(isinstance(value, str) for value in values):
        return numpy.array(values)
    return numpy.array([int(v or 0) % 2**64 for v in values], numpy.uint64).view(numpy.int64)
