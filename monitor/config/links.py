"""What no single table can check: its references to sources and to other tables."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from checks import names
from checks.table import Table
from checks.wording import suggestion
from monitor.engines.source import Source

Fault = tuple[int, list[str | int], str]
"""A table's position, the keys under it, and what is wrong there."""
_MOST_SUGGESTIONS = 20  # each one compares a name with every table's


def faults(
    tables: Mapping[int, Table], all_names: list[str], sources: Mapping[str, Source | None]
) -> Iterator[Fault]:
    """`all_names` and `sources` include those that were refused, which are reported elsewhere."""
    known = set(all_names)
    globs = [name for name in all_names if "*" in name or "?" in name]
    unknown = 0
    for index, table in tables.items():
        if table.source not in sources:
            hint = suggestion(table.source, sources) or ': add it under "sources"'
            yield index, ["source"], f'unknown source "{table.source}"{hint}'
        elif source := sources[table.source]:
            yield from ((index, keys, why) for keys, why in _bad_sql(table, source))
        for keys, other in _references(table):
            if other not in known and not any(names.matches(other, glob) for glob in globs):
                unknown += 1
                hint = suggestion(other, known) if unknown <= _MOST_SUGGESTIONS else ""
                yield index, keys, f'"{other}" is not a watched table{hint}'
    try:
        TopologicalSorter({table.name: table.upstream for table in tables.values()}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        index = next(index for index, table in tables.items() if table.name == cycle[0])
        yield index, ["upstream"], f"a cycle: {' -> '.join(cycle)}; remove one of these links"


def _references(table: Table) -> Iterator[tuple[list[str | int], str]]:
    for number, other in enumerate(table.upstream):
        yield ["upstream", number], other
    for number, check in enumerate(table.listed_checks or ()):
        if compared := vars(check).get("table"):
            yield ["checks", number, "table"], compared


def _bad_sql(table: Table, source: Source) -> Iterator[tuple[list[str | int], str]]:
    texts: list[tuple[list[str | int], str | None]] = [(["where"], table.where)]
    for number, check in enumerate(table.listed_checks or ()):
        texts += [(["checks", number, key], vars(check).get(key)) for key in ("where", "query")]
    for keys, text in texts:
        if text:
            from monitor.sql import user  # sqlglot is slow to import, and few tables need it

            try:
                (user.query if keys[-1] == "query" else user.condition)(text, source.dialect.name)
            except ValueError as error:
                yield keys, str(error)
