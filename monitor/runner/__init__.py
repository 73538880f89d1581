"""Runs checks: describe, plan, measure, judge, store."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from threading import Thread
from typing import Any

from checks import names
from checks.calendar import Frame
from checks.table import Table
from monitor.engines.engine import Engine, Layouts
from monitor.engines.layout import Layout
from monitor.engines.source import Source
from monitor.errors import SourceError, Unreachable, UserError, bug_report
from monitor.runner.job import Job, measures_of
from monitor.runner.outcome import Outcome
from monitor.runner.subject import Subject
from monitor.runs import Cost, Run
from monitor.store import Store, accepted, records
from monitor.store.notes import StoredNotes
from monitor.store.records import Record

BATCH = 250
"""Tables that share their metadata calls and a transaction."""
Advance = Callable[[float], None]


class Runner:
    """Threads may share one, as long as they run different tables."""

    def __init__(self, sources: Mapping[str, Source], store: Store) -> None:
        self.store = store
        self.sources = sources
        self.tables: Mapping[str, Table] = {}
        """Every watched table, for the checks that compare one with another."""
        self._engines: dict[str, Engine[Any]] = {}
        self._outcomes: dict[str, Outcome] = {}
        self._cancelled = False
        self._unstored: dict[str, Record] = defaultdict(Record)
        """What runs on a single partition measured, so that the next need not."""

    def watch(self, sources: Mapping[str, Source], tables: Mapping[str, Table]) -> None:
        """Switches to a new configuration, and keeps what still holds."""
        self.sources, self.tables = sources, tables
        for name, engine in list(self._engines.items()):
            if sources.get(name) != engine.source:
                del self._engines[name]
                # Its queries would be billed for nothing. Cancelling may hang, as they may have.
                Thread(target=engine.cancel, name="cancel", daemon=True).start()
        for name in self._outcomes.keys() - tables.keys():
            del self._outcomes[name]

    def engine(self, source: str) -> Engine[Any]:
        if self._cancelled or source not in self.sources:
            raise Unreachable("tablewatch is stopping or reloading")
        if source not in self._engines:
            engine = self.sources[source].open(StoredNotes(self.store, source))
            self._engines.setdefault(source, engine)
        return self._engines[source]

    def cancel(self) -> None:
        """Stops every running query, and lets no other start."""
        self._cancelled = True
        for engine in list(self._engines.values()):
            engine.cancel()

    def run(
        self,
        tables: Sequence[Table],
        at: datetime,
        rescan: bool = False,
        partition: str | None = None,
        advance: Advance = lambda _: None,
    ) -> list[Run]:
        """Checks tables as of `at`.

        `partition` judges that one alone, due, accepted or not, and stores only its cost.
        `advance` is told of each table, or fraction of one, that is done.
        """
        runs = {}
        for batch in self._open_batches(tables):
            costs: dict[str, Cost] = defaultdict(Cost)
            outcomes = self._run_apart(batch, at, rescan, partition, costs, advance)
            changes = [(o.table.name, o.unsaved, costs[o.table.name]) for o in outcomes]
            if partition is not None:
                for name, record, _ in changes:
                    self._unstored[name].series |= record.series
                changes = [(name, Record(), cost) for name, _, cost in changes]
            records.save(self.store, at, changes)
            for outcome in outcomes:
                table, outcome.unsaved = outcome.table, Record()
                self._outcomes[table.name] = outcome
                results, cost = tuple(outcome.results), costs[table.name]
                runs[table.name] = Run(
                    table, at, results, cost, outcome.unreachable, outcome.expiry
                )
        return [runs[table.name] for table in tables]

    def plan(
        self, tables: Sequence[Table], at: datetime
    ) -> Iterator[tuple[Table, Job | SourceError]]:
        """What a first pass would measure. It reads no data and pays for no metadata."""
        for batch in self._open_batches(tables):
            layouts = self._describe(batch, at, None)
            for table in batch:
                layout = layouts[table.name]
                if isinstance(layout, SourceError):
                    yield table, layout
                else:
                    frame = table.calendar.frame(at, layout.expiry)
                    yield table, self._job(table, layout, frame, at, set(), Record(), True, None)

    def kept_open(self, source: str) -> AbstractContextManager[object]:
        """Lets the runs within share one connection to a source."""
        try:
            return self.engine(source).kept_open()
        except Exception:  # each run meets it again, and reports it
            return nullcontext()

    def _open_batches(self, tables: Sequence[Table]) -> Iterator[list[Table]]:
        by_source = defaultdict(list)
        for table in tables:
            by_source[table.source].append(table)
        for source, group in by_source.items():
            with self.kept_open(source):
                for start in range(0, len(group), BATCH):
                    yield group[start : start + BATCH]

    def _run_apart(self, tables: Sequence[Table], *arguments: Any) -> list[Outcome]:
        """Keeps a bug that one table meets from spoiling the others."""
        try:
            return self._run_batch(tables, *arguments)
        except UserError:
            raise
        except Exception as error:
            if len(tables) == 1:
                return [Outcome.failed(tables[0], SourceError(bug_report(error)))]
        return [outcome for table in tables for outcome in self._run_apart([table], *arguments)]

    def _run_batch(
        self,
        tables: Sequence[Table],
        at: datetime,
        rescan: bool,
        partition: str | None,
        costs: dict[str, Cost],
        advance: Advance,
    ) -> list[Outcome]:
        layouts = self._describe(tables, at, costs)
        acceptances = accepted.load(self.store, [table.name for table in tables])
        outcomes, stale = [], []
        for table in tables:
            layout = layouts[table.name]
            if isinstance(layout, SourceError):
                outcomes.append(Outcome.failed(table, layout))
                continue
            calendar = table.calendar
            frame = (
                calendar.frame(at, layout.expiry) if partition is None else calendar.only(partition)
            )
            # A table with no partitions adds each day's count to its own history.
            day = None if table.partition else at.astimezone(table.timezone).date()
            basis = layout.fingerprint and (
                layout.fingerprint,
                frame,
                day,
                acceptances.get(table.name),
            )
            last = None if rescan else self._outcomes.get(table.name)
            if (
                last
                and basis
                and last.basis == basis
                and last.table is table
                and last.advance(at, layout.facts)
            ):
                outcomes.append(last)
            else:
                stale.append((table, layout, frame, basis))

        stored = records.load(self.store, [table.name for table, *_ in stale])
        jobs = []
        for table, layout, frame, _ in stale:
            gaps = {each.partition_label for each in acceptances.get(table.name, ())} - {""}
            record = stored[table.name]
            if partition is not None:
                gaps -= {frame.due[0].label}
                record.series |= self._unstored[table.name].series
            jobs.append(self._job(table, layout, frame, at, gaps, record, rescan, costs))
        advance(len(tables) - sum(bool(job.subject.scan.needs) for job in jobs))
        self._measure([job.subject for job in jobs], advance)
        for job in jobs:
            job.widen()
        self._measure([subject for job in jobs for subject in job.subjects], lambda _: None)
        for job, (table, *_, basis) in zip(jobs, stale, strict=True):
            outcomes.append(Outcome.of(job, basis))
            for subject in job.subjects:
                subject.scan.cost.partitions_scanned = len(subject.scan.touched)
                costs[table.name].add(subject.scan.cost)
        return outcomes

    def _describe(
        self, tables: Sequence[Table], at: datetime, costs: dict[str, Cost] | None
    ) -> Layouts:
        """With no `costs`, asks only for what is free."""
        real = [table for table in tables if not names.is_glob(table.name)]
        try:
            engine = self.engine(tables[0].source)
            layouts = (
                engine.forecast(real, at) if costs is None else engine.describe(real, at, costs)
            )
            for table in () if engine.sees_flags else real:
                if table.partition and table.partition.ready_flag:
                    layouts[table.name] = SourceError(
                        f"a source of type {engine.source.type} has no flag files:"
                        ' remove "ready_flag"'
                    )
            for glob in (table.name for table in tables if table.name not in layouts):
                try:
                    engine.names(glob)  # raises the real cause, if there is one
                    layouts[glob] = SourceError("no table matches this glob")
                except SourceError as error:
                    layouts[glob] = error
            return layouts
        except SourceError as error:
            return {table.name: error for table in tables}

    def _job(
        self,
        table: Table,
        layout: Layout,
        frame: Frame,
        at: datetime,
        gaps: set[str],
        record: Record,
        rescan: bool,
        costs: dict[str, Cost] | None,
    ) -> Job:
        def subject(table: Table, layout: Layout) -> Subject:
            stored = {} if rescan else record.series
            return Subject(table, self.engine(table.source), layout, at, frame.phase, stored)

        others: dict[str, Subject | SourceError] = {}
        for name in {m.of for check in table.checks for m, _ in measures_of(table, check) if m.of}:
            if (other := self.tables.get(name)) is None:
                others[name] = SourceError("not a watched table")
                continue
            paid_by = None if costs is None else {name: costs[table.name]}
            found = self._describe([other], at, paid_by)[name]
            others[name] = found if isinstance(found, SourceError) else subject(other, found)
        job = Job(subject(table, layout), others, frame, gaps, record)
        job.plan()
        return job

    def _measure(self, subjects: list[Subject], advance: Advance) -> None:
        by_engine = defaultdict(list)
        for subject in subjects:
            if subject.scan.needs:
                by_engine[subject.engine].append(subject)
        for engine, group in by_engine.items():
            try:
                engine.measure([subject.scan for subject in group], advance)
            except SourceError as error:
                for subject in group:
                    subject.scan.fail(error)
            for subject in group:
                subject.collect()
