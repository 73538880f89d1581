"""Finds the two tables, and how they are partitioned."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from tablewatch.checks import names
from tablewatch.checks.partitioning import Partitioning
from tablewatch.checks.periods import ALL, Span
from tablewatch.checks.table import Table
from tablewatch.checks.wording import suggestion
from tablewatch.monitor.engines.engine import Engine, Layouts
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.model.errors import SourceError, Unreachable, UserError
from tablewatch.monitor.model.runs import Cost
from tablewatch.monitor.sql.table_sql import TableSql


class Side(NamedTuple):
    """One of the two tables that are compared."""

    table: Table
    layout: Layout
    table_sql: TableSql
    engine: Engine[Any]
    copy: str | None = None
    """The relation that holds its rows for another engine."""

    def relation(self, reach: Span) -> str:
        return self.copy or self.engine.relation(self.layout, [ALL if reach.is_all_time else reach])


class Pair(NamedTuple):
    """The two tables' names and sources, and the table whose settings both take."""

    names: tuple[str, str]
    sources: tuple[str, str]
    template: Table

    @property
    def labels(self) -> tuple[str, str]:
        """As people should see them."""
        a, b = (f"{source}:{name}" for source, name in zip(self.sources, self.names, strict=True))
        return self.names if self.sources[0] == self.sources[1] else (a, b)


def find_pair(
    written: Sequence[str],
    source: str | None,
    watched: Mapping[str, Table],
    sources: Collection[str],
) -> Pair:
    """Each is written as `name` or `source:name`. A bare name takes the other's source."""
    if source is not None and source not in sources:
        raise UserError(f'unknown source "{source}"{suggestion(source, sources)}')
    (source_a, a), (source_b, b) = (_split(each, source, sources) for each in written)
    source_a, source_b = source_a or source_b, source_b or source_a
    watched_a, watched_b = _watched_as(a, source_a, watched), _watched_as(b, source_b, watched)
    tables = [*watched_a, *watched_b]
    source_a, source_b = source_a or _source_of(watched_a), source_b or _source_of(watched_b)
    only = next(iter(sources)) if len(sources) == 1 else None
    if not (source_a := source_a or source_b or only):
        raise UserError("neither table is watched: say where they are with --source")
    template = tables[0] if tables else Table.model_validate({"name": a, "source": source_a})
    return Pair((a, b), (source_a, source_b or source_a), template)


def _split(written: str, source: str | None, sources: Collection[str]) -> tuple[str | None, str]:
    prefix, _, name = written.partition(":")
    source, name = (prefix, name) if name and prefix in sources else (source, written)
    try:
        names.split(name)
    except ValueError as error:
        raise UserError(str(error)) from None
    if names.is_glob(name):
        raise UserError(f'"{name}" is a glob: name one table')
    return source, name


def _watched_as(name: str, source: str | None, watched: Mapping[str, Table]) -> list[Table]:
    return [
        table
        for table in watched.values()
        if source in (None, table.source) and not names.is_glob(table.name)
        if table.traits.matches(table.name, name) or table.traits.matches(name, table.name)
    ]


def _source_of(tables: Sequence[Table]) -> str | None:
    if len({table.source for table in tables}) > 1:
        places = " and ".join(f'{table.name} is in "{table.source}"' for table in tables)
        raise UserError(f"{places}: write it as source:name, or give --source")
    return tables[0].source if tables else None


def describe(engines: Sequence[Engine[Any]], pair: Pair, at: datetime, cost: Cost) -> list[Side]:
    """With no partition configured, the tables are cut as the first of them is stored."""
    # A live table's windows are no use here; its partitions are.
    tables = [
        pair.template.replace(name=name, source=source, traits=engine.source.traits, kind="derived")
        for name, source, engine in zip(pair.names, pair.sources, engines, strict=True)
    ]
    if pair.template.partition is None:
        first = _found(engines[0].describe(tables[:1], at), tables[0].name)
        if stored := first.partition:
            partition = Partitioning.model_validate(stored)
            tables = [table.replace(partition=partition) for table in tables]
    placed = list(zip(tables, engines, strict=True))
    layouts = {}
    for engine in dict.fromkeys(engines):
        own = [table for table, reader in placed if reader is engine]
        layouts[engine] = engine.describe(own, at, defaultdict(lambda: cost))
    return [_side(table, _found(layouts[engine], table.name), engine) for table, engine in placed]


def widened(side: Side, reach: Span) -> Side:
    return _side(side.table, side.engine.widened(side.layout, [reach]), side.engine)


def _side(table: Table, layout: Layout, engine: Engine[Any]) -> Side:
    return Side(table, layout, engine.table_sql(table, layout), engine)


def _found(layouts: Layouts, name: str) -> Layout:
    layout = layouts[name]
    if isinstance(layout, SourceError):
        raise layout if isinstance(layout, Unreachable) else UserError(str(layout))
    return layout
