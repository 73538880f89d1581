"""Picks watched tables by the names and globs that people give."""

from collections.abc import Mapping, Sequence

from tablewatch.checks import names
from tablewatch.checks.table import Table
from tablewatch.checks.wording import listing, suggestion
from tablewatch.monitor.model.errors import UserError


def matching(tables: Mapping[str, Table], glob: str) -> list[str]:
    return [glob] if glob in tables else [n for n, table in tables.items() if table.matches(glob)]


def in_full(tables: Mapping[str, Table], glob: str) -> str:
    """The glob itself, unless it is the bare name by which people know one of dbt's tables."""
    if matching(tables, glob):
        return glob
    namesakes = [
        name
        for name, table in tables.items()
        if table.from_dbt and names.fold(table.name)[-1] == glob.casefold()
    ]
    if len(namesakes) == 1:
        return namesakes[0]
    hint = f": name one of {listing(namesakes)}" if namesakes else suggestion(glob, tables)
    raise UserError(f'no watched table matches "{glob}"{hint}')


def select(tables: Mapping[str, Table], globs: Sequence[str]) -> list[Table]:
    """The tables that match any of `globs`, or all of them if there are none."""
    chosen: set[str] = set()
    for glob in globs:
        chosen.update(matching(tables, glob) or [in_full(tables, glob)])
    return [table for name, table in tables.items() if name in chosen or not globs]


def select_one(tables: Mapping[str, Table], name: str) -> Table:
    table, *more = select(tables, [name])
    if more:
        choices = listing([each.unique_name for each in (table, *more)])
        raise UserError(f'"{name}" matches {len(more) + 1} tables: name one of {choices}')
    return table
