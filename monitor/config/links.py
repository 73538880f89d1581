"""What no single table can check: its references to sources and to other tables."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from checks import names
from checks.table import Table
from checks.wording import suggestion
from monitor.engines.source import Source

Fault = tuple[int, list[str | int], str]
"""A table's position, the keys under it, and what is wrong there."""
_MOST_SUGGESTIONS = 20  # each one compares a name with every table's


class Watched:
    """The names in the configuration, some of which may be globs."""

    def __init__(self, all_names: Iterable[str]) -> None:
        self._names = dict.fromkeys(all_names)
        self._globs = [name for name in self._names if "*" in name or "?" in name]
        self._complaints = 0

    def __contains__(self, name: str) -> bool:
        return name in self._names or any(names.matches(name, glob) for glob in self._globs)

    def spelling_of(self, name: str) -> str | None:
        return self._spellings.get(names.identity(name))

    def complaint(self, name: str) -> str:
        self._complaints += 1
        choices = self._names if self._complaints <= _MOST_SUGGESTIONS else ()
        spelling = self.spelling_of(name)
        hint = f' (did you mean "{spelling}"?)' if spelling else suggestion(name, choices)
        return f'"{name}" is not a watched table{hint}'

    @cached_property
    def _spellings(self) -> dict[tuple[str, ...], str]:
        spellings: dict[tuple[str, ...], str] = {}
        for name in self._names:
            with suppress(ValueError):  # a name that is refused elsewhere
                spellings.setdefault(names.identity(name), name)
        return spellings


def faults(
    tables: Mapping[int, Table], all_names: list[str], sources: Mapping[str, Source | None]
) -> Iterator[Fault]:
    """`all_names` and `sources` include those that were refused, which are reported elsewhere."""
    watched = Watched(all_names)
    for index, table in tables.items():
        if table.source not in sources:
            hint = suggestion(table.source, sources) or ': add it under "sources"'
            yield index, ["source"], f'unknown source "{table.source}"{hint}'
        elif source := sources[table.source]:
            yield from ((index, keys, why) for keys, why in _bad_sql(table, source))
        for keys, other in _references(table):
            # An upstream table need not be watched, but one that is must be spelt the same.
            if other not in watched and (keys[0] != "upstream" or watched.spelling_of(other)):
                yield index, keys, watched.complaint(other)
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
