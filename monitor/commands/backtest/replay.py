"""Replays a learned check over all of a watched table's history."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, TypeVar

from pydantic import InstanceOf

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.check import Check, Fitting
from tablewatch.checks.evidence import Evidence
from tablewatch.checks.measures import Measure
from tablewatch.checks.observations import Damage, Past
from tablewatch.checks.results import Status, Verdict
from tablewatch.checks.series.rhythm import Sensitivity
from tablewatch.checks.table import Table
from tablewatch.checks.traits import ReadPolicy
from tablewatch.checks.types.metric import Metric
from tablewatch.checks.types.profile import Profile
from tablewatch.checks.types.row_count import RowCount
from tablewatch.checks.wording import listing, suggestion
from tablewatch.monitor.commands.backtest.periods import Replayed, replayed
from tablewatch.monitor.model.errors import SourceError, UserError
from tablewatch.monitor.runner.runner import Runner

_LEARNING = (RowCount, Metric, Profile)
T = TypeVar("T")


class _Replay(Check):
    """A stand-in that measures what its `original` does, so it reuses its cache and its past."""

    original: InstanceOf[Check]
    read: Callable[[Check, Evidence], Any]
    """What it does with the evidence, in place of judging it."""

    @classmethod
    def of(cls, original: Check, read: Callable[[Check, Evidence], Any]) -> "_Replay":
        shared = {name: getattr(original, name) for name in Check.model_fields}
        return cls.model_construct(**shared, original=original, read=read)

    @property
    def exact(self) -> bool:  # type: ignore[override]
        return self.original.exact

    def fitted(self, fitting: Fitting) -> Check:
        return self.of(self.original.fitted(fitting), self.read)

    def measures(self, calendar: Calendar) -> list[Measure[Any]]:
        return self.original.measures(calendar)

    def remembers(self, calendar: Calendar) -> list[Measure[Any]]:
        return self.original.remembers(calendar)

    def observe(
        self, measure: Measure[Any], evidence: Evidence, verdict: Verdict, damage: Damage
    ) -> Past:
        return evidence.past[measure]

    def history_read(self, calendar: Calendar, reads: ReadPolicy) -> int | None:
        """Where reading is billed, a replay reads no more than the check itself would."""
        return None if reads.free else self.original.history_read(calendar, reads)

    def judge(self, evidence: Evidence) -> Verdict:
        if isinstance(found := self.read(self.original, evidence), Verdict):
            return found
        return Verdict(Status.PASS, "", details={"found": found})


def backtest(
    runner: Runner,
    table: Table,
    at: datetime,
    sensitivity: Sensitivity | None,
    check_name: str | None,
) -> Sequence[Replayed]:
    """The range is the learned one even if the check sets bounds, to show what it would do."""
    check = _named(table, check_name) if check_name else _row_count(table)
    changes: dict[str, Any] = {} if isinstance(check, Profile) else {"min": None, "max": None}
    if sensitivity:
        changes["sensitivity"] = sensitivity
    return look_through(runner, table, check.model_copy(update=changes), at, replayed)


def look_through(
    runner: Runner,
    table: Table,
    check: Check,
    at: datetime,
    read: Callable[[Check, Evidence], Sequence[T] | Verdict],
) -> Sequence[T]:
    """What `read` makes of a check's evidence, with all its history. Nothing is observed."""
    replay = _Replay.of(check, read)
    (run,) = runner.run([table.replace(listed_checks=(replay,))], at, observes=False)
    result = run.results[0]
    if result.status is Status.ERROR:
        raise SourceError(f"{table.name}: {result.message}")
    found: Sequence[T] = result.details.get("found", [])
    return found


def _row_count(table: Table) -> Check:
    own = [check for check in table.checks if isinstance(check, RowCount)]
    default = RowCount(type="row_count")
    return max(own, key=lambda check: (check.by is None, check.learns), default=default)


def _named(table: Table, name: str) -> Check:
    checks = {check.name: check for check in table.checks}
    if name not in checks:
        hint = suggestion(name, checks) or f": it has {listing(list(checks), most=8)}"
        raise UserError(f'{table.unique_name} has no check "{name}"{hint}')
    if not isinstance(checks[name], _LEARNING):
        raise UserError(f"{name} learns no range: name a row_count, metric or profile check")
    return checks[name]
