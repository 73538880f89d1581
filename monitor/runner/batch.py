"""One pass over some tables of one source, which finds those that have changed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from tablewatch.checks.arrival.timetable import Timetable
from tablewatch.checks.calendar import DuePartitions
from tablewatch.checks.table import Table, TableId
from tablewatch.monitor.engines.engine import Engine, Layouts
from tablewatch.monitor.engines.layout import Layout, digest
from tablewatch.monitor.model.errors import SourceError
from tablewatch.monitor.model.runs import Cost
from tablewatch.monitor.runner import describing
from tablewatch.monitor.runner.cached_results import Basis, CachedResults
from tablewatch.monitor.runner.describing import Look
from tablewatch.monitor.runner.extents import flagged_early
from tablewatch.monitor.runner.memory import Memory
from tablewatch.monitor.runner.parents import Parent, find_parent
from tablewatch.monitor.store.accepted import Acceptance

Described = Sequence[tuple[Table, Layout]]


@dataclass
class Batch:
    """One pass over some tables of one source, which share their calls to it."""

    engine_of: Callable[[str], Engine[Any]]
    memory: Memory
    watched: Mapping[str, Table]
    """Every table, for the checks that compare one with another."""
    at: datetime
    acceptances: Mapping[TableId, tuple[Acceptance, ...]] = field(default_factory=dict)
    rescan: bool = False
    partition: str | None = None
    look: Look = Look.FRESH
    costs: dict[str, Cost] = field(default_factory=lambda: defaultdict(Cost))
    described: Layouts = field(default_factory=dict)
    """The layouts that were fetched ahead. Each is used once, so a second run looks again."""
    _parents: dict[str, Parent | SourceError] = field(default_factory=dict, init=False)
    """Each is described once for the tables that are sorted out together."""

    def describe_ahead(self, tables: Sequence[Table]) -> None:
        """Lets tables share their metadata calls, though they are run a few at a time."""
        # An error comes up again in `sort_out`, for the table that it belongs to.
        with suppress(Exception):
            self.described.update(self.describe(tables, self.costs))

    def sort_out(self, tables: Sequence[Table]) -> tuple[list[CachedResults], Described]:
        """The outcomes that are known once tables are described, and the tables left to check."""
        self._parents.clear()
        layouts = {t.name: self.described.pop(t.name) for t in tables if t.name in self.described}
        if undescribed := [table for table in tables if table.name not in layouts]:
            layouts |= self.describe(undescribed, self.costs)
        outcomes, described = [], []
        for table in tables:
            if isinstance(layout := layouts[table.name], SourceError):
                outcomes.append(CachedResults.failed(table, layout))
            else:
                described.append((table, layout))
        last = {} if self.rescan else self._last_results(described)
        changed = []
        for table, layout in described:
            if (known := last.get(table.id)) and self._advance(known, table, layout):
                outcomes.append(known)
            else:
                changed.append((table, layout))
        return outcomes, changed

    def describe(self, tables: Sequence[Table], costs: dict[str, Cost]) -> Layouts:
        try:
            engine = self.engine_of(tables[0].source)
            return describing.describe(engine, tables, self.at, self.look, costs)
        except SourceError as error:
            return {table.name: error for table in tables}

    def layout_for(self, table: Table, other: Table) -> Layout | SourceError:
        """That of another table, which a check of `table` reads and pays for."""
        return self.describe([other], {other.name: self.costs[table.name]})[other.name]

    def parents(self, child: Table, names: Collection[str]) -> dict[str, Parent | SourceError]:
        for name in set(names).difference(self._parents):
            describe = partial(self.layout_for, child)
            self._parents[name] = find_parent(name, child, self.watched, describe)
        return {name: self._parents[name] for name in names}

    def due_partitions(
        self, table: Table, layout: Layout, timetable: Timetable | None
    ) -> DuePartitions:
        if self.partition is not None:
            return table.calendar.only(self.partition)
        if self.look is Look.FREE:  # a plan takes every partition that has ended to be there
            timetable = None
        return (timetable or table.calendar).due_partitions(self.at, layout.expiry)

    def basis(
        self, table: Table, layout: Layout, timetable: Timetable | None, parents: Collection[str]
    ) -> Basis | None:
        if not layout.fingerprint:
            return None
        due = self.due_partitions(table, layout, timetable)
        return Basis(
            layout.fingerprint,
            layout.facts.schema.sensitive,
            (due.newest, due.expired, due.single),
            tuple(span.label for span in flagged_early(due, layout, self.at)),
            timetable is not None and self.at < timetable.holds_until,
            None if table.partition else self.at.astimezone(table.timezone).date(),
            digest(*self.acceptances.get(table.id, ())),
            {
                name: parent.fingerprint if isinstance(parent, Parent) else None
                for name, parent in self.parents(table, parents).items()
            },
        )

    def _last_results(self, tables: Described) -> dict[TableId, CachedResults]:
        """This process's own or, where it has none to reuse, those in the store."""
        found, missing = {}, []
        for table, layout in tables:
            if (last := self.memory.last.get(table.id)) and last.basis:
                found[table.id] = last
            elif layout.fingerprint and self.partition is None:
                missing.append((table, layout))
        kept = self.memory.stored_results([table for table, _ in missing])
        for table, layout in missing:
            if (stored := kept.get(table.id)) and stored.at <= self.at:
                timetable = stored.timetable(table)
                if stored.basis == self.basis(table, layout, timetable, stored.basis.parents):
                    due_partitions = self.due_partitions(table, layout, timetable)
                    found[table.id] = stored.restored(table, layout, due_partitions)
        return found

    def _advance(self, known: CachedResults, table: Table, layout: Layout) -> bool:
        assert known.basis
        basis = self.basis(table, layout, known.timetable, known.basis.parents)
        return known.advance(table, basis, self.at, layout.facts)
