"""What is not watched: whole tables, and kinds of fault in the others. It reads only the store."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import NamedTuple

from tablewatch.checks import layers, names
from tablewatch.checks.table import Table
from tablewatch.monitor.discovery import naming
from tablewatch.monitor.discovery.explanation import as_yaml
from tablewatch.monitor.discovery.found import Found
from tablewatch.monitor.discovery.inferred import Inferred, Settings
from tablewatch.monitor.discovery.listing import last_listing
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.store.engine_state import StoredEngineState

FAULTS = {
    "late": "a late load or a stopped job",
    "volume": "too few rows or too many",
    "columns": "a segment that vanishes, a burst of NULLs, a change of unit or a new value",
    "amounts": "a total that is wrong by less than a change of unit",
    "duplicates": "a join that fans out, or a double load",
    "schema": "a dropped or retyped column",
    "lost_rows": "rows that are deleted",
    "empty_partition": "a day with no rows",
    "cause": "that its fault began in another table",
}
_CHECKS = {
    "late": "freshness",
    "volume": "row_count",
    "columns": "profile",
    "schema": "schema",
    "lost_rows": "lost_rows",
}


class Gap(NamedTuple):
    """A kind of fault that would be missed in a table."""

    fault: str
    """A key of `FAULTS`."""
    keys: Settings
    """What to add to the table's entry. Empty where that would only cry wolf."""
    reason: str = ""

    @property
    def description(self) -> str:
        return FAULTS[self.fault]


class Exposed(NamedTuple):
    """A watched table, with the faults that it would miss."""

    table: Table
    gaps: list[Gap]
    entry: Settings
    """The keys that pick the table out."""

    @property
    def line(self) -> str | None:
        """An entry with the keys that close the gaps."""
        keys = _merged(self.gaps)
        return f"- {as_yaml(self.entry | keys)}" if keys else None


class Unwatched(NamedTuple):
    """A table that no entry takes in."""

    source: str
    name: str
    entry: Settings

    @property
    def line(self) -> str:
        return f"- {as_yaml(self.entry)}"


@dataclass
class Coverage:
    """A report on a set of watched tables and on their sources."""

    tables: list[Exposed]
    unwatched: list[Unwatched]
    listed_at: dict[str, datetime | None]
    """By source. None where it has never been listed, so that what is not watched is unknown."""

    @property
    def exposed(self) -> list[Exposed]:
        return [each for each in self.tables if each.gaps]


def coverage(tables: Iterable[Table], store: Store, sources: Iterable[str] = ()) -> Coverage:
    """`sources` adds those in which no table is watched."""
    by_source: dict[str, list[Table]] = defaultdict(list, {source: [] for source in sources})
    for table in tables:
        by_source[table.source].append(table)
    report, nothing_inferred = Coverage([], [], {}), Inferred()
    for source, watched in by_source.items():
        named = {"source": source} if len(by_source) > 1 else {}
        state = StoredEngineState(store, source)
        inferences = Found.load(state).inferred()
        for table in (table for table in watched if not names.is_glob(table.name)):
            gaps = list(_gaps(table, inferences.get(table.name, nothing_inferred)))
            report.tables.append(Exposed(table, gaps, {"name": table.name, **named}))
        listing = last_listing(state)
        report.listed_at[source] = listing and listing.at
        for name in _unwatched(listing.tables if listing else [], watched):
            report.unwatched.append(Unwatched(source, name, {"name": name, **named}))
    return report


def _unwatched(listed: list[str], watched: list[Table]) -> list[str]:
    identity = watched[0].traits.identity if watched else lambda name: (name,)
    taken = {identity(table.name) for table in watched}
    return [name for name in listed if identity(name) not in taken and not naming.is_scratch(name)]


def _gaps(table: Table, inferred: Inferred) -> Iterator[Gap]:
    types = {check.type for check in table.checks}

    def lacking(fault: str, type: str) -> Gap:
        if type in table.skip_checks:
            return Gap(fault, {}, inferred.reasons.get("skip_checks", 'it is in "skip_checks"'))
        return _for_want_of(type, fault)

    if table.partition and "zero_rows" in types:
        types.add("freshness")  # a late partition is a missing one
    yield from (lacking(fault, type) for fault, type in _CHECKS.items() if type not in types)
    if "metric" not in types and (totals := inferred.guesses.get("totals")):
        sums = [{"type": "metric", "name": name, "expression": sql} for name, sql in totals.items()]
        yield Gap(
            "amounts", {"more_checks": sums}, "its partitions have too few rows to profile closely"
        )
    if "duplicates" not in types and table.kind != "live":
        reason = "no key was found" if inferred.day else "its data was not read for a key"
        yield _for_want_of_a_key(tuple(inferred.guesses.get("key", ["COLUMN"])), reason)
    if table.partition and "zero_rows" not in types:
        yield lacking("empty_partition", "zero_rows")
    elif not table.partition and (inferred.guesses.get("partition") or not inferred.basis):
        keys = {"partition": inferred.guesses.get("partition") or {"column": "COLUMN"}}
        reason = inferred.reasons.get("partition", "it has no partition")
        yield Gap("empty_partition", {} if inferred.day else keys, reason)
    if not table.upstream and layers.layer(table.name):
        yield Gap("cause", {"upstream": ["TABLE"]}, "nothing says what it is built from")


# Thousands of tables have the same few gaps, and share them.
@cache
def _for_want_of(type: str, fault: str) -> Gap:
    return Gap(fault, {"more_checks": [type]})


@cache
def _for_want_of_a_key(key: tuple[str, ...], reason: str) -> Gap:
    return Gap("duplicates", {"more_checks": [{"type": "duplicates", "key": list(key)}]}, reason)


def _merged(gaps: list[Gap]) -> Settings:
    checks = [check for gap in gaps for check in gap.keys.get("more_checks", ())]
    keys = {key: value for gap in gaps for key, value in gap.keys.items()}
    return keys | {"more_checks": checks} if checks else keys
