"""Searches a drafted configuration's sources for their tables, and infers each one's settings."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from tablewatch.monitor.commands.session import store_of
from tablewatch.monitor.config.model import Config
from tablewatch.monitor.discovery.listing import list_tables, take_listing
from tablewatch.monitor.discovery.tables import Discovery
from tablewatch.monitor.engines.engine import Advance
from tablewatch.monitor.model.errors import SourceError, Unreachable
from tablewatch.monitor.runner.engine_pool import EnginePool
from tablewatch.monitor.store.database import Store

EVERY_TABLE = ("*",)
_MOST_COMPARED = 8


class Request(NamedTuple):
    """The options of `init` that say what to search for, and what to forget first."""

    globs: tuple[str, ...]
    at: datetime
    afresh: bool
    force: bool


@dataclass
class TableSearch:
    """One run of `init`'s search. `warn` hears of whatever is left out."""

    config: Config
    request: Request
    store: Store
    engines: EnginePool
    warn: Callable[[str], None]
    found: dict[str, Discovery] = field(default_factory=dict)
    """By source, once it has been inspected."""

    def count_tables(self, source: str) -> int:
        def warn(gap: SourceError) -> None:
            self.warn(f"Left out: {gap}")

        engine, globs = self.engines.get(source), self.request.globs
        if globs == EVERY_TABLE:
            return len(take_listing(engine, self.request.at, warn).tables)
        return len({name for glob in globs for name in list_tables(engine, glob, warn)})

    def inspect(self, source: str, advance: Advance) -> None:
        configured = [table for table in self.config.tables if table.source == source]
        discovery = self.found[source] = Discovery(configured, self.store)
        if self.request.afresh or self.request.force:
            discovery.forget_inferences(self.request.globs)
        if self.request.force:
            discovery.forget_matches()
        discovery.refresh(self.engines.get(source), self.request.at, advance)
        for error in discovery.inspector.errors.values():
            if isinstance(error, Unreachable):  # it is no fault of the table's
                raise error

    def unreadable(self, source: str, glob: str) -> list[str]:
        """The tables of a glob that could not be described, and are to be left out."""
        discovery = self.found[source]
        errors = discovery.inspector.errors
        names = [name for name in errors if discovery.entry(name).name == glob]
        for name in names:
            self.warn(f"Left out {name}: {errors[name]}")
        return names

    def tables_are_alike(self, source: str) -> bool:
        """Whether the tables look like the files or the partitions of one."""
        tables = list(self.found[source].tables.values())[:_MOST_COMPARED]
        layouts = self.engines.get(source).describe(tables, self.request.at).values()
        schemas = [
            each.facts.schema.fields for each in layouts if not isinstance(each, SourceError)
        ]
        return len(schemas) > 1 and len(set(schemas)) == 1


@contextmanager
def open_search(
    config: Config, request: Request, warn: Callable[[str], None]
) -> Iterator[TableSearch]:
    with store_of(config) as store:
        engines = EnginePool(config.sources, store)
        try:
            yield TableSearch(config, request, store, engines, warn)
        finally:
            engines.cancel()
