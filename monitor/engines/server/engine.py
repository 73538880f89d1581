"""The engine of a SQL server. A subclass states how its catalog and its change signal are read."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from functools import partial
from typing import Any, ClassVar, TypeVar

from tablewatch.checks import names
from tablewatch.checks.evidence import Facts
from tablewatch.checks.table import Table
from tablewatch.monitor.engines.engine import Advance, Costs, Engine, Layouts, Row
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.measuring import read_scans
from tablewatch.monitor.engines.parallel import side_by_side, stop_when_unreachable
from tablewatch.monitor.engines.scan import Scan, ScanResult
from tablewatch.monitor.engines.screening import read_screened
from tablewatch.monitor.engines.server.catalog import (
    Catalog,
    CatalogColumn,
    FoundTable,
    TablePath,
    in_bulk,
)
from tablewatch.monitor.engines.server.driver import Driver, S
from tablewatch.monitor.engines.server.pool import ConnectionPool
from tablewatch.monitor.engines.server.slicing import slices
from tablewatch.monitor.engines.server.statements import run_statements
from tablewatch.monitor.engines.source import EngineState
from tablewatch.monitor.engines.spelling import SpellingHints
from tablewatch.monitor.model.errors import SourceError
from tablewatch.monitor.model.runs import Cost
from tablewatch.monitor.sql import terms

T = TypeVar("T")
R = TypeVar("R")


class ServerEngine(Engine[S]):
    """An engine that sends its statements to a server, several at a time."""

    driver_type: ClassVar[type[Driver[Any]]]
    row_store: ClassVar[bool] = False
    """Whether a large table is better read through its index, in several statements."""
    screens_keys: ClassVar[bool] = False
    """Whether counting hashes finds the partitions with repeated keys sooner than grouping."""

    def __init__(self, source: S, state: EngineState) -> None:
        super().__init__(source, state)
        self._pool = ConnectionPool(self.driver_type(source))
        self._spelling = SpellingHints(self.names)

    @property
    def place(self) -> str:
        """Where the tables are, for messages: "database shop"."""
        return f"this {self.driver_type.server} server"

    @abstractmethod
    def list_tables(self, schema: str | None) -> Iterable[Row]:
        """The schema and the name of each table: at least those of `schema`, in any letter case."""

    @abstractmethod
    def list_columns(self, paths: Sequence[TablePath]) -> Iterable[CatalogColumn]:
        """The columns, in order, of at least these tables, in any letter case."""

    def lookups(self, paths: Sequence[TablePath]) -> Iterable[Sequence[TablePath]]:
        """The tables of each call of `list_columns`."""
        return [paths]

    def layouts(self, found: Sequence[FoundTable], at: datetime, costs: Costs | None) -> Layouts:
        """Override this to read every table's change signal at once, or else `layout`."""

        def layout(each: FoundTable) -> Layout:
            return self.layout(each, at, None if costs is None else costs[each.table.name])

        layouts = self.each(layout, found)
        return {each.table.name: layout for each, layout in zip(found, layouts, strict=True)}

    def layout(self, found: FoundTable, at: datetime, cost: Cost | None) -> Layout:
        """By default nothing tells that a table is unchanged, so every pass reads it."""
        return Layout(self.quote(*found.path), Facts(found.schema), kind=found.kind)

    def names(self, glob: str = "*") -> list[str]:
        literal = re.match(r'([^.*?"]+)\.', glob)
        return sorted(names.join(*row) for row in self.list_tables(literal and literal[1]))

    def describe(
        self, tables: Sequence[Table], at: datetime, costs: Costs | None = None
    ) -> Layouts:
        return self.lay_out(tables, at, partial(self.layouts, at=at, costs=costs))

    def lay_out(
        self,
        tables: Sequence[Table],
        at: datetime,
        layouts: Callable[[Sequence[FoundTable]], Layouts],
    ) -> Layouts:
        """The `layouts` of the tables that the catalog has, and why each other one has none."""
        with self.kept_open():
            found = self._find(tables, at)
            errors = {name: e for name, e in found.items() if isinstance(e, SourceError)}
            present = [each for each in found.values() if isinstance(each, FoundTable)]
            return {**errors, **(layouts(present) if present else {})}

    def measure(self, scans: Sequence[Scan], advance: Advance) -> list[ScanResult]:
        read = read_screened if self.screens_keys else read_scans
        statements = [slices(scan) if self.row_store else [[scan]] for scan in scans]
        with self.kept_open():
            return run_statements(self, statements, read, advance)

    def execute(self, sql: str, cost: Cost, at: datetime) -> Sequence[Row]:
        return self.fetch(sql)

    def fetch(self, sql: str) -> Sequence[Row]:
        return self._pool.fetch(sql)

    def literal(self, text: str) -> str:
        return terms.text(self.source.dialect, text)

    def quote(self, *path: str) -> str:
        """A table or a schema in SQL."""
        return terms.quote(self.source.dialect, *path)

    def among(self, paths: Iterable[TablePath], schema: str, name: str) -> str:
        """A condition that the SQL expressions `schema` and `name` hold one of `paths`."""
        by_schema = defaultdict(list)
        for path in paths:
            by_schema[self.literal(path.schema)].append(self.literal(path.name))
        each = (f"{schema} = {key} AND {name} IN ({', '.join(v)})" for key, v in by_schema.items())
        return f"({' OR '.join(each)})"

    def among_in_any_case(self, paths: Iterable[TablePath], schema: str, name: str) -> str:
        return self.among(map(TablePath.lower, paths), f"LOWER({schema})", f"LOWER({name})")

    def paths_of(self, tables: Iterable[str]) -> dict[TablePath, str]:
        """The names that are those of a table in a schema, by their paths."""
        return {path: name for name in tables if (path := self._path(name))}

    def fetch_by_table(self, sql: str) -> defaultdict[TablePath, list[Row]]:
        """The rest of each row, by the schema and the table's name that it starts with."""
        found: defaultdict[TablePath, list[Row]] = defaultdict(list)
        for schema, table, *rest in self.fetch(sql):
            found[TablePath(schema, table)].append(rest)
        return found

    def fetch_views(self, sql: str) -> dict[str, str]:
        """From rows of a schema, a view's name and its SQL."""
        return {names.join(schema, view): text for schema, view, text in self.fetch(sql)}

    def cancel(self) -> None:
        self._pool.cancel()

    def kept_open(self) -> AbstractContextManager[object]:
        return self._pool.kept_open()

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R | SourceError]:
        """Works on items side by side, until the server is found to be out of reach."""
        attempt = stop_when_unreachable(work, tries=1)
        return side_by_side(attempt, items, self.source.concurrency, self.cancel)

    def _find(self, tables: Sequence[Table], at: datetime) -> dict[str, FoundTable | SourceError]:
        paths = {table.name: self._path(table.name) for table in tables}
        wanted = sorted({path for path in paths.values() if path})
        columns, errors = self._look_up(wanted) if wanted else ([], {})
        catalog, traits = Catalog(columns, self.source.dialect), self.source.traits
        found: dict[str, FoundTable | SourceError] = {}
        for table in tables:
            name, path = table.name, paths[table.name]
            if path is None:
                found[name] = SourceError(f'write "{name}" as schema.table, within {self.place}')
            elif known := errors.get(path) or catalog.find(table, path, traits.case_sensitive):
                found[name] = known
            else:
                hint = self._spelling.hint(name, at, among=f"{names.join(path.schema)}.*")
                found[name] = SourceError(f'no table "{name}" in {self.place}{hint}')
        return found

    def _look_up(
        self, paths: Sequence[TablePath]
    ) -> tuple[list[CatalogColumn], dict[TablePath, SourceError]]:
        lookups = list(self.lookups(paths))
        columns: list[CatalogColumn] = []
        errors: dict[TablePath, SourceError] = {}
        answers = self.each(partial(in_bulk, self.list_columns), lookups)
        for asked, answer in zip(lookups, answers, strict=True):
            if isinstance(answer, SourceError):
                errors |= dict.fromkeys(asked, answer)
            else:
                columns += answer[0]
                errors |= answer[1]
        return columns, errors

    def _path(self, name: str) -> TablePath | None:
        parts, default = names.split(name), self.source.traits.default_schema
        if len(parts) == 1 and default:
            return TablePath(default, *parts)
        return TablePath(*parts) if len(parts) == 2 else None
