"""Lays out a batch of tables, sharing the metadata calls between them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from tablewatch.checks.periods import from_millis, to_millis
from tablewatch.checks.table import Table
from tablewatch.monitor.engines.bigquery import catalog
from tablewatch.monitor.engines.bigquery.api import Api
from tablewatch.monitor.engines.bigquery.layouts import LayoutBuilder
from tablewatch.monitor.engines.bigquery.listing import NO_PARTITION, Listing, Wanted
from tablewatch.monitor.engines.bigquery.materialized import MaterializedView, bases_of
from tablewatch.monitor.engines.bigquery.path import TablePath
from tablewatch.monitor.engines.bigquery.resource import TableResource
from tablewatch.monitor.engines.engine import Layouts
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.source import EngineState
from tablewatch.monitor.model.errors import SourceError

Listed = Mapping[TablePath, Listing | SourceError]


class MetadataBatch:
    """The metadata of some tables, by name. Making one makes the free calls."""

    def __init__(self, api: Api, project: str, tables: Sequence[Table], at: datetime) -> None:
        self._at = at
        self._errors: dict[str, SourceError] = {}
        self._builders: dict[str, LayoutBuilder] = {}
        self._views: dict[str, MaterializedView] = {}
        self._paths: dict[str, TablePath] = {}
        for table in tables:
            try:
                self._paths[table.name] = TablePath.parse(table.name, project)
            except SourceError as error:
                self._errors[table.name] = error
        resources = catalog.resources(api, self._paths.values())
        found = (each for each in resources.values() if isinstance(each, TableResource))
        bases = [base for each in found for base in bases_of(each) if base not in resources]
        resources |= catalog.resources(api, bases)
        for table in (table for table in tables if table.name in self._paths):
            try:
                self._add(table, resources)
            except SourceError as error:
                self._errors[table.name] = error

    def free(self, finish: Callable[[LayoutBuilder], Layout]) -> Layouts:
        """`finish` lays out the tables that would be listed."""
        layouts: Layouts = dict(self._errors)
        for name, builder in self._builders.items():
            if view := self._views.get(name):
                refresh = view.refresh(view.behind_since({}))
                layouts[name] = builder.materialized(view.fingerprint, refresh)
            else:
                layouts[name] = finish(builder) if builder.is_listed else builder.unlisted()
        return layouts

    def full(
        self, state: EngineState, list_partitions: Callable[[Wanted, dict[TablePath, str]], Listed]
    ) -> Layouts:
        """`list_partitions` gets the tables, and for each the watched table that pays for it."""
        behind = self._known_to_be_behind(state)
        suspects = {n: v.suspects(self._at) for n, v in self._views.items() if n not in behind}
        wanted: dict[TablePath, tuple[TableResource, str]] = {}
        payers = {}
        for name, resource, since in self._to_list(suspects):
            earlier = wanted.get(resource.path, (resource, since))[1]
            wanted[resource.path] = resource, min(since, earlier)
            payers[resource.path] = name
        listed = list_partitions(wanted, payers) if wanted else {}

        layouts: Layouts = dict(self._errors)
        for name, builder in self._builders.items():
            try:
                if view := self._views.get(name):
                    writes = _writes(suspects.get(name, ()), listed)
                    first = behind.get(name) or view.behind_since(writes)
                    if first and writes:
                        state.put({_key(view): [_identity(view), to_millis(first)]})
                    layouts[name] = builder.materialized(view.fingerprint, view.refresh(first))
                elif builder.is_listed:
                    layouts[name] = builder.listed(_listing(builder.resource, listed))
                else:
                    layouts[name] = builder.unlisted()
            except SourceError as error:
                layouts[name] = error
        return layouts

    def _known_to_be_behind(self, state: EngineState) -> dict[str, datetime]:
        """Since when, as it was noted: a base that changes all the time has always just changed."""
        noted = state.get(list(map(_key, self._views.values()))) if self._views else {}
        behind = {}
        for name, view in self._views.items():
            identity, since = noted.get(_key(view), (None, 0))
            if identity == _identity(view):
                behind[name] = from_millis(since)
        return behind

    def _add(self, table: Table, known: catalog.Resources) -> None:
        resource = known[self._paths[table.name]]
        if isinstance(resource, SourceError):
            raise resource
        if resource.type == "MATERIALIZED_VIEW":
            paths, bases = bases_of(resource), []
            if not paths:
                raise SourceError("cannot tell the materialized view's base tables from its query")
            for base in map(known.__getitem__, paths):
                if isinstance(base, SourceError):
                    raise type(base)(f"its base table: {base}")
                bases.append(base)
            if resource.scheme and any(b.scheme and b.scheme.needs_filter for b in bases):
                # A base table's rule holds for queries on its views too.
                resource = replace(resource, scheme=replace(resource.scheme, needs_filter=True))
            self._views[table.name] = MaterializedView(resource, bases)
        self._builders[table.name] = LayoutBuilder(table, resource, self._at)

    def _to_list(
        self, suspects: dict[str, list[TableResource]]
    ) -> Iterable[tuple[str, TableResource, str]]:
        for name, bases in suspects.items():
            yield from ((name, base, NO_PARTITION) for base in bases)
        for name, builder in self._builders.items():
            if builder.is_listed:
                yield name, builder.resource, builder.since


def _key(view: MaterializedView) -> str:
    return f"behind {view.resource.path}"


def _identity(view: MaterializedView) -> str:
    return f"{view.resource.created} {view.watermark}"


def _listing(resource: TableResource, listed: Listed) -> Listing:
    listing = listed[resource.path]
    if isinstance(listing, SourceError):
        raise type(listing)(f"cannot list partitions: {listing}")
    return listing


def _writes(bases: Iterable[TableResource], listed: Listed) -> dict[TablePath, Iterable[datetime]]:
    return {b.path: list(map(from_millis, _listing(b, listed).writes)) for b in bases}
