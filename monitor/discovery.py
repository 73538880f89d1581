"""Completes the configured tables from their sources: expands globs, and fills in blanks."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from checks import names
from checks.partitioning import Partitioning
from checks.table import Table
from monitor import inference
from monitor.engines.engine import Engine
from monitor.engines.layout import Layout
from monitor.errors import SourceError


class Discovery:
    """Each call of `tables` looks for new ones. A table is inferred once, when it is found."""

    def __init__(
        self, configured: Sequence[Table], engine_of: Callable[[str], Engine[Any]]
    ) -> None:
        self._engine_of = engine_of
        self._listed = {table.name: table for table in configured if not names.is_glob(table.name)}
        self._globs = [table for table in configured if table.name not in self._listed]
        self._completed: dict[str, Table] = {}
        self._matches: dict[str, list[str]] = {}

    @property
    def settled(self) -> bool:
        """Whether looking again cannot find anything."""
        return not self._globs and not self._blank(self._listed)

    def tables(self, at: datetime) -> dict[str, Table]:
        """By name. A listed table wins over a glob, and an earlier glob over a later one.

        A glob that matches nothing stays, so that its checks give `error`.
        """
        written = dict(self._listed)
        taken = {(table.source, _identity(name)) for name, table in written.items()}
        for glob in self._globs:
            with suppress(SourceError):  # the last listing stands while the source is away
                listed = self._engine_of(glob.source).names(glob.name)
                self._matches[glob.name] = [name for name in listed if matches(name, glob.name)]
            for name in self._matches.get(glob.name) or [glob.name]:
                if (glob.source, _identity(name)) not in taken:
                    written.setdefault(name, glob)
        self._completed = {name: t for name, t in self._completed.items() if name in written}
        self._complete(self._blank(written), at)
        return {
            name: self._completed.get(name) or _named(table, name)
            for name, table in written.items()
        }

    def _blank(self, written: dict[str, Table]) -> dict[str, Table]:
        return {
            name: table
            for name, table in written.items()
            if name not in self._completed
            and not names.is_glob(name)
            and (
                name != table.name
                or (table.kind == "live" and not table.partition)
                or (table.kind == "stable" and not table.listed_checks)
            )
        }

    def _complete(self, blank: dict[str, Table], at: datetime) -> None:
        by_source = defaultdict(list)
        for name, table in blank.items():
            by_source[table.source].append(_named(table, name))
        for source, group in by_source.items():
            with suppress(SourceError):
                for name, layout in self._engine_of(source).outline(group, at).items():
                    if isinstance(layout, Layout):
                        self._completed[name] = _completed(blank[name], name, layout)


def matches(name: str, glob: str) -> bool:
    """DuckDB's default schema may be left out."""
    return names.matches(name, glob) or names.matches(name, f"main.{glob}")


def _identity(name: str) -> tuple[str, ...]:
    parts = names.fold(name)
    return parts[1:] if len(parts) == 2 and parts[0] == "main" else parts


def _given(table: Table) -> dict[str, Any]:
    fields = Table.model_fields
    return {fields[name].alias or name: getattr(table, name) for name in table.model_fields_set}


def _named(table: Table, name: str) -> Table:
    """A glob's settings on one of its tables, with nothing inferred."""
    if name == table.name:
        return table
    partition = table.partition if table.partition and table.partition.located else None
    return Table.model_validate({**_given(table), "name": name, "partition": partition})


def _completed(table: Table, name: str, layout: Layout) -> Table:
    given = _given(table)
    inferred = inference.infer(name, layout, given.get("kind"))
    if name == table.name and table.kind != "live":
        inferred.pop("partition", None)  # a listed table with no partition is one partition
    own = table.partition
    if own and not own.located:
        del given["partition"]
        if "partition" in inferred:
            settings = {key: getattr(own, key) for key in own.model_fields_set}
            found = Partitioning.model_validate(inferred["partition"])
            inferred["partition"] = found.model_copy(update=settings)
    return Table.model_validate({**inferred, **given, "name": name})
