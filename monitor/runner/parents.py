"""The tables in which `references` looks keys up."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from tablewatch.checks.table import Table
from tablewatch.monitor.engines.layout import Layout, digest
from tablewatch.monitor.model.errors import SourceError


class Parent(NamedTuple):
    """A table that holds the keys to which another, its child, refers."""

    table: Table
    layout: Layout

    @property
    def fingerprint(self) -> str | None:
        """Of the rows that its `where` keeps."""
        own = self.layout.fingerprint
        return own and digest(own, self.table.where)


def find_parent(
    name: str,
    child: Table,
    watched: Mapping[str, Table],
    describe: Callable[[Table], Layout | SourceError],
) -> Parent | SourceError:
    """The table that a check of `child` names. It need not be watched."""
    table = watched.get(name) or Table(
        name=name.removeprefix(f"{child.source}:"), source=child.source, traits=child.traits
    )
    if table.source != child.source:
        return SourceError(f'{name} is in the source "{table.source}", and no query can join two')
    layout = describe(table.unwindowed())
    if isinstance(layout, SourceError):
        return layout.about(name)
    return Parent(table, layout)
