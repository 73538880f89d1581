"""What lasts from one pass to the next, in this process and in the store."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from tablewatch.checks.table import Table, TableId
from tablewatch.monitor.model.runs import Cost
from tablewatch.monitor.runner import keys, stored_results
from tablewatch.monitor.runner.cached_results import CachedResults
from tablewatch.monitor.runner.stored_results import StoredResults
from tablewatch.monitor.store import records
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.store.records import Record


class Memory:
    """A runner's memory of each table: its last results, and its record."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.last: dict[TableId, CachedResults] = {}
        """Of the tables that this process has run."""
        self._unstored: dict[TableId, Record] = defaultdict(Record)
        """What runs on a single partition measured, so that the next need not."""

    def forget_all_but(self, tables: Collection[TableId]) -> None:
        for id in self.last.keys() - tables:
            del self.last[id]

    def failing(self, table: Table) -> set[str]:
        """The checks that failed in its last pass."""
        last = self.last.get(table.id)
        return last.failing if last else set()

    def stored_results(self, tables: Sequence[Table]) -> dict[TableId, StoredResults]:
        found = records.load_results(self._store, [table.id for table in tables])
        return {
            table.id: stored
            for table in tables
            if table.id in found and (stored := stored_results.read(table, found[table.id]))
        }

    def records(self, tables: list[TableId], single: bool) -> dict[TableId, Record]:
        """`single` is for a run on one partition."""
        stored = records.load(self._store, tables)
        for id in tables:
            if id in self._unstored:
                stored[id].cache |= self._unstored[id].cache
                if single:
                    stored[id].observations |= self._unstored[id].observations
            if (last := self.last.get(id)) and last.at:  # idle passes were looks all the same
                stored[id].last_pass = last.at
        return stored

    def keep(self, outcomes: Sequence[CachedResults]) -> None:
        for each in outcomes:
            each.unsaved = None
            self.last[each.table.id] = each

    def hold_back(self, outcomes: Sequence[CachedResults]) -> None:
        """Keeps what a run on one partition found, in this process alone."""
        for each in outcomes:
            if each.unsaved:
                held, seen = self._unstored[each.table.id], each.unsaved.observations
                held.cache |= each.unsaved.cache
                held.observations |= {key: seen[key] for key in filter(keys.is_arrival, seen)}

    def save(
        self,
        outcomes: Sequence[CachedResults],
        spent: Mapping[TableId, Cost],
        at: datetime | None,
        now: datetime,
    ) -> None:
        """Stores what a pass as of `at` found. With no `at`, it observed nothing."""
        changes = {}
        for each in outcomes:
            if each.unsaved:
                changes[each.table.id] = each.unsaved
                if at and not each.is_restored:
                    each.unsaved.results = stored_results.written(each)
        records.save(self._store, changes, spent, at, now)
