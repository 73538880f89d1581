"""Finds many tables in a server's catalog at once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from tablewatch.checks.formats import Format
from tablewatch.checks.periods import ALL, END, Span
from tablewatch.checks.schema import TIMES, ColumnError, Schema
from tablewatch.checks.table import Table, TableKind
from tablewatch.monitor.engines.backoff import TimedOut
from tablewatch.monitor.model.errors import SourceError, Unreachable
from tablewatch.monitor.sql import schemas
from tablewatch.monitor.sql.dialect import Dialect

T = TypeVar("T")
R = TypeVar("R")


class TablePath(NamedTuple):
    """A table's place in a database."""

    schema: str
    name: str

    def lower(self) -> "TablePath":
        return TablePath(self.schema.lower(), self.name.lower())


class CatalogColumn(NamedTuple):
    """One column of one table, as the catalog lists it."""

    path: TablePath
    kind: TableKind | None
    """Of the table; None for an ordinary one."""
    name: str
    type: str
    is_key: bool = False
    """Whether the server partitions the table by it."""


@dataclass(frozen=True)
class FoundTable:
    """A watched table, and what the catalog says of it."""

    table: Table
    path: TablePath
    """As the server spells it."""
    kind: TableKind | None
    schema: Schema
    keys: tuple[str, ...]
    """The columns that the server partitions it by."""

    @property
    def time_column(self) -> str | None:
        """As the server spells it, the one column that the table's `partition` setting names."""
        partition = self.table.partition
        if partition and len(partition.time.columns) == 1:
            with suppress(ColumnError):
                return self.schema.find(partition.time.columns[0])[-1].name
        return None

    @property
    def time_keys(self) -> list[str]:
        """Those of `keys` that hold a date or a time."""
        kinds = {field.name: field.kind for field in self.schema.fields}
        return [key for key in self.keys if kinds[key] in TIMES]

    def span_of(self, value: str) -> Span:
        """What a value of the time column stands for. `ALL` if that is not certain."""
        assert self.table.partition and self.time_column
        kind = self.schema.find(self.time_column)[-1].kind
        if kind in TIMES:
            with suppress(ValueError, OverflowError):
                return Format().span(value, self.table.timezone)
        return ALL

    def span_between(self, low: str, high: str) -> Span:
        """Of the values from `low` up to `high`. An end that is no time is left open."""
        first, after = self.span_of(low), self.span_of(high)
        span = Span(first.start, END if after == ALL else after.start)
        return ALL if span.is_all_time else span


class Catalog:
    """The tables that a lookup returned."""

    def __init__(self, columns: Iterable[CatalogColumn], dialect: Dialect) -> None:
        self._dialect = dialect
        self._columns: dict[TablePath, list[CatalogColumn]] = defaultdict(list)
        for column in columns:
            self._columns[column.path].append(column)
        self._spellings = {path.lower(): path for path in sorted(self._columns)}

    def find(self, table: Table, path: TablePath, case_sensitive: bool) -> FoundTable | None:
        """The table of exactly that name or, failing that, one that differs in letter case."""
        if path not in self._columns and not case_sensitive:
            path = self._spellings.get(path.lower(), path)
        if not (columns := self._columns.get(path)):
            return None
        schema = schemas.schema_of(tuple((c.name, c.type) for c in columns), self._dialect.name)
        keys = tuple(column.name for column in columns if column.is_key)
        return FoundTable(table, path, columns[0].kind, schema, keys)


def in_bulk(
    ask: Callable[[Sequence[T]], Iterable[R]], items: Sequence[T]
) -> tuple[list[R], dict[T, SourceError]]:
    """Asks about all items at once. If that fails, finds by halves which of them are at fault."""
    try:
        return list(ask(items)), {}
    except Unreachable:
        raise
    except SourceError as error:
        if len(items) == 1 or isinstance(error, TimedOut):
            return [], dict.fromkeys(items, error)
    middle = len(items) // 2
    first, first_errors = in_bulk(ask, items[:middle])
    second, second_errors = in_bulk(ask, items[middle:])
    return first + second, first_errors | second_errors
