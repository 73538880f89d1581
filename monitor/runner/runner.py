"""Runs checks in batches, and runs again those whose reading is in doubt."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from tablewatch.checks.table import Table, TableId
from tablewatch.monitor.engines.engine import Advance
from tablewatch.monitor.engines.packing import packed
from tablewatch.monitor.engines.source import Source
from tablewatch.monitor.model.errors import Overlapped, SourceError, UserError, bug_report
from tablewatch.monitor.model.runs import Run
from tablewatch.monitor.runner.batch import Batch
from tablewatch.monitor.runner.binding import compared_with
from tablewatch.monitor.runner.cached_results import CachedResults
from tablewatch.monitor.runner.describing import Look
from tablewatch.monitor.runner.engine_pool import EnginePool
from tablewatch.monitor.runner.memory import Memory
from tablewatch.monitor.store import accepted
from tablewatch.monitor.store.database import Store

if TYPE_CHECKING:
    from tablewatch.monitor.runner.table_pass import TablePass

BATCH = 250
"""Tables that share their metadata calls."""
LARGE_AT_ONCE = 16
"""Tables with a large history that are measured and saved together."""
_REREADS = 3


class Runner:
    """The part that checks tables. Threads may share one, if they run different tables."""

    def __init__(self, sources: Mapping[str, Source], store: Store) -> None:
        self.store = store
        self.engines = EnginePool(sources, store)
        self.tables: Mapping[str, Table] = {}
        """Every watched table, for the checks that compare one with another."""
        self._compared_sources: dict[TableId, set[str]] = {}
        self._memory = Memory(store)

    def watch(self, tables: Mapping[str, Table]) -> None:
        """Switches to other tables, and keeps what still holds."""
        self.tables = tables
        self._compared_sources = {
            table.id: sources
            for table in tables.values()
            if (sources := {tables[name].source for name in compared_with(table) & tables.keys()})
        }
        self._memory.forget_all_but({table.id for table in tables.values()})

    def sources_read(self, tables: Iterable[Table]) -> set[str]:
        """The tables' own sources, and those of the tables that they are compared with."""
        return {s for t in tables for s in (t.source, *self._compared_sources.get(t.id, ()))}

    def run(
        self,
        tables: Sequence[Table],
        at: datetime,
        rescan: bool = False,
        partition: str | None = None,
        advance: Advance = lambda _: None,
        now: datetime | None = None,
        observes: bool = True,
        routine: bool = False,
    ) -> list[Run]:
        """Checks tables as of `at`.

        `partition` judges that one alone, due, accepted or not, and stores only its cost.
        `advance` is told of each table, or fraction of one, that is done. `now` is the real time,
        if `at` is not: a pass as of a time to come also stores only its cost. One that
        `observes` nothing adds to the cache alone. A `routine` one need not see the very latest
        commit, unless it finds a new failure.
        """
        runs = {}
        for group in self._groups(tables):
            acceptances = accepted.load(self.store, [table.id for table in group])
            batch = Batch(
                self.engines.get, self._memory, self.tables, at, acceptances, rescan, partition
            )
            is_routine = routine and self._is_paced(group)
            run_part = self._run_routinely if is_routine else self._run_between_writes
            parts = list(_parts(group))
            if len(parts) > 1:
                replace(batch, look=Look.ROUTINE if is_routine else Look.FRESH).describe_ahead(
                    group
                )
            for part in parts:
                outcomes = run_part(batch, part, advance)
                self._save(batch, outcomes, now or at, observes)
                for outcome in outcomes:
                    runs[outcome.table.id] = outcome.run(at, batch.costs[outcome.table.name])
        return [runs[table.id] for table in tables]

    def plan(
        self, tables: Sequence[Table], at: datetime
    ) -> Iterator[tuple[Table, "TablePass | SourceError"]]:
        """What a first pass would measure. It reads no data and pays for no metadata."""
        from tablewatch.monitor.runner.checking import plan  # it imports sqlglot

        for group in self._groups(tables):
            batch = Batch(self.engines.get, self._memory, self.tables, at, look=Look.FREE)
            yield from plan(batch, group)

    def _groups(self, tables: Sequence[Table]) -> Iterator[list[Table]]:
        """Batches' worth of tables, a source at a time, with that source kept open."""
        by_source = defaultdict(list)
        for table in tables:
            by_source[table.source].append(table)
        for source, group in by_source.items():
            with self.engines.kept_open(source):
                for start in range(0, len(group), BATCH):
                    yield group[start : start + BATCH]

    def _is_paced(self, tables: Sequence[Table]) -> bool:
        sources = map(self.engines.sources.get, self.sources_read(tables))
        return any(source and source.traits.reads.paced for source in sources)

    def _run_routinely(
        self, batch: Batch, tables: list[Table], advance: Advance
    ) -> list[CachedResults]:
        """Confirms each new failure, so that no alert rests on a reading that is behind."""
        known = {table.id: self._memory.failing(table) for table in tables}
        first = self._run_between_writes(replace(batch, look=Look.ROUTINE), tables, advance)
        outcomes = {each.table.id: each for each in first}
        doubted = [o.table for o in first if o.failing - known[o.table.id]]
        if doubted:
            again = self._run_between_writes(batch, doubted, lambda _: advance(0))
            outcomes |= {each.table.id: each for each in again}
        return list(outcomes.values())

    def _run_between_writes(
        self, batch: Batch, tables: list[Table], advance: Advance
    ) -> list[CachedResults]:
        """Runs again the tables whose reading a writer interrupted."""
        outcomes = {each.table.id: each for each in self._run_apart(batch, tables, advance)}
        for _ in range(_REREADS):
            if spoiled := [o.table for o in outcomes.values() if isinstance(o.outage, Overlapped)]:
                again = self._run_apart(batch, spoiled, lambda _: advance(0))
                outcomes |= {each.table.id: each for each in again}
        return list(outcomes.values())

    def _run_apart(
        self, batch: Batch, tables: list[Table], advance: Advance
    ) -> list[CachedResults]:
        """Keeps a bug that one table meets from spoiling the others."""
        try:
            return _run(batch, tables, advance)
        except UserError:
            raise
        except Exception as error:
            if len(tables) == 1:
                return [CachedResults.failed(tables[0], SourceError(bug_report(error)))]
        return [each for table in tables for each in self._run_apart(batch, [table], advance)]

    def _save(
        self, batch: Batch, outcomes: list[CachedResults], now: datetime, observes: bool
    ) -> None:
        if batch.partition is not None:
            self._memory.hold_back(outcomes)
        is_recorded = batch.partition is None and batch.at <= now
        spent = {each.table.id: batch.costs[each.table.name] for each in outcomes}
        self._memory.save(
            outcomes if is_recorded else [], spent, batch.at if observes else None, now
        )
        self._memory.keep(outcomes)


def _run(batch: Batch, tables: list[Table], advance: Advance) -> list[CachedResults]:
    outcomes, changed = batch.sort_out(tables)
    advance(len(outcomes))
    if changed:
        from tablewatch.monitor.runner.checking import check  # it imports sqlglot

        outcomes += check(batch, changed, advance)
    return outcomes


def _parts(tables: list[Table]) -> Iterator[list[Table]]:
    large = [any(check.has_large_history for check in table.checks) for table in tables]
    for part in packed(dict(enumerate(large)), LARGE_AT_ONCE):
        yield [tables[place] for place in part]
