"""Keeps the grades in the store up to date with the daemon's runs."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import datetime, timedelta
from itertools import count
from threading import Lock
from typing import Any

from sqlalchemy import bindparam, delete, select, update

from tablewatch.checks import names
from tablewatch.checks.results import Status
from tablewatch.checks.table import Table
from tablewatch.monitor.model.reliability import KEPT
from tablewatch.monitor.model.runs import Run
from tablewatch.monitor.reliability import pulse, tallies
from tablewatch.monitor.reliability.grading import GRACE, Progress, grade
from tablewatch.monitor.store.database import Store, upsert
from tablewatch.monitor.store.schema import graded_days, graded_tables

_PULSE_EVERY = timedelta(minutes=15)
_PROGRESS = [each.name for each in fields(Progress)]


class Recorder:
    """The leader's grader of runs. What the store does not take, the table's next run repeats."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, Lock()
        with store.read() as connection:
            rows = connection.execute(select(graded_tables)).mappings().all()
            self._pulse = pulse.read(connection)
        self._progress = {r["table_id"]: Progress(*(r[name] for name in _PROGRESS)) for r in rows}
        self._seen_at = dict.fromkeys(self._progress, self._pulse.last if self._pulse else None)
        self._next_due: dict[str, datetime] = {}
        self._unstored: Mapping[str, Table] | None = None
        """The watched tables, until the store has them."""

    def watch(self, tables: Mapping[str, Table]) -> None:
        self._unstored = tables

    def record(self, runs: Sequence[Run], now: datetime) -> None:
        with self._lock:
            if (tables := self._unstored) is not None:
                self._store_watched(tables, now)
                if self._unstored is tables:
                    self._unstored = None
            judged, to_grade = [], []
            for run in runs:
                id, status = run.table.id, run.status
                if status in (Status.ERROR, Status.SKIPPED) or id not in self._progress:
                    continue
                judged.append((id, run.at))
                if status is Status.FAIL or self._may_have_news(id, run.at):
                    to_grade.append(run)
            self._grade(to_grade)
            self._seen_at.update(judged)
            self._note_pulse(now)

    def prune(self, now: datetime) -> None:
        before, tables = now - KEPT, graded_tables.c
        # A day later than its tallies, since a new table may get its number.
        forgotten = ~tables.watched & (tables.next_point < (before - timedelta(1)).timestamp())
        with self._lock:
            with self._store.write() as connection:
                connection.execute(delete(graded_days).where(graded_days.c.day < before.date()))
                removal = delete(graded_tables).where(forgotten).returning(tables.table_id)
                ids = connection.scalars(removal).all()
            for id in ids:
                del self._progress[id]

    def _note_pulse(self, now: datetime) -> None:
        if self._pulse is None or abs(now - self._pulse.last) >= _PULSE_EVERY:
            beat = pulse.Pulse(self._pulse.first if self._pulse else now, now)
            with self._store.write() as connection:
                pulse.write(connection, beat)
            self._pulse = beat

    def _may_have_news(self, id: str, at: datetime) -> bool:
        """Whether a partition may have fallen due, or a turn been missed. Mostly neither has."""
        seen_at = self._seen_at.get(id)
        return not seen_at or at >= self._next_due.get(id, at) or at - seen_at > GRACE

    def _grade(self, runs: Sequence[Run]) -> None:
        changed, gradings = {}, []
        next_due: dict[str, datetime] = {}
        for run in runs:
            id = run.table.id
            after, own, next_due[id] = grade(run, self._progress[id], self._seen_at.get(id))
            gradings += own
            if after != self._progress[id]:
                changed[id] = after
        if changed or gradings:
            rows = [{"id": id, **_columns(each)} for id, each in changed.items()]
            with self._store.write() as connection:
                tallies.add(connection, gradings)
                if rows:
                    by_id = graded_tables.c.table_id == bindparam("id")
                    connection.execute(update(graded_tables).where(by_id), rows)
        self._progress.update(changed)
        self._next_due.update(next_due)

    def _store_watched(self, tables: Mapping[str, Table], now: datetime) -> None:
        """Stores which tables are watched, so that one that never runs still shows, as unknown."""
        numbers = count(max((each.number for each in self._progress.values()), default=-1) + 1)
        progress, rows = dict(self._progress), []
        for name, table in tables.items():
            if names.is_glob(table.name):  # a stand-in, while its source cannot be listed
                continue
            if table.id not in progress:
                progress[table.id] = Progress.begin(next(numbers), table, now)
            listed = {"name": name, "owners": "\n".join(table.owners), "tier": table.tier}
            rows.append(
                {"table_id": table.id, "watched": True, **listed, **_columns(progress[table.id])}
            )
        with self._store.write() as connection:
            connection.execute(update(graded_tables).values(watched=False))
            upsert(connection, graded_tables, rows)
        self._progress, self._next_due = progress, {}


def _columns(progress: Progress) -> dict[str, Any]:
    return {name: getattr(progress, name) for name in _PROGRESS}
