"""What one run says of a table's partitions: which were on time and right, and which not."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from tablewatch.checks.calendar import Calendar, DuePartitions
from tablewatch.checks.cron import Cron
from tablewatch.checks.partitioning import Partitioning
from tablewatch.checks.periods import ALL, Span
from tablewatch.checks.results import Status
from tablewatch.checks.table import Table
from tablewatch.monitor.model.reliability import KEPT, Grade
from tablewatch.monitor.model.runs import Run
from tablewatch.monitor.reliability.tallies import Grading

GRACE = timedelta(hours=1)
"""How long after its turn a table may be judged, and still count as watched."""
_EACH_DAY = Partitioning.model_validate({"column": "day", "due_after": 0, "lookback": 1})
_DAYS = Calendar(_EACH_DAY, ZoneInfo("UTC"), snapshot=True)
"""For a table that is live, or has no partitions. Each day is graded from its start."""
_MOST_SKIPPED = 400


@dataclass(frozen=True, slots=True)
class Progress:
    """How far a table has been graded. A partition's point is its end, or a snapshot's start.

    Times are in seconds since 1970, which a report reads faster than dates.
    """

    number: int
    step: int
    first_point: int
    next_point: int
    slack: int
    """How long after its point a partition that has no grade counts as unknown."""
    last_point: int | None = None
    marks: dict[str, int] = field(default_factory=dict)
    """By label, the grades other than good of the partitions that checks still judge."""

    @classmethod
    def begin(cls, number: int, table: Table, now: datetime) -> "Progress":
        step, seconds = _seconds(_calendar(table).step), int(now.timestamp())
        return cls(number, step, seconds, seconds, step)


def grade(
    run: Run, before: Progress, seen_at: datetime | None
) -> tuple[Progress, list[Grading], datetime]:
    """Returns the table's new progress, the grades given, and when the next partition can be due.

    `seen_at` is the last time that the table was judged.
    """
    calendar = _calendar(run.table)
    due = _DAYS.due_partitions(run.at) if calendar is _DAYS else run.due_partitions
    if not due.spans:
        return before, [], run.at
    new = _ungraded(due, before.last_point)
    found = _faults(run, due, new)
    marks = {label: Grade(mark) for label, mark in before.marks.items()}
    earlier = {span.label: span for span in due.spans}
    if calendar is _DAYS and seen_at and run.at > (turn := _next_turn(run.table, seen_at)) + GRACE:
        for span in filter(None, map(_DAYS.holding, (turn, run.at))):
            earlier[span.label] = span
            found.setdefault(span.label, Grade.UNKNOWN)

    gradings = []

    def give(span: Span, old: Grade | None, given: Grade) -> None:
        marks[span.label] = given
        day = _point(calendar, span).astimezone(UTC).date()
        gradings.append(Grading(day, before.number, old, given))

    for span in new:
        given = marks.get(span.label) or found.get(span.label) or _grade_if_sound(run, span)
        give(span, None, given)
    first = _timestamp(calendar, new[0]) if before.last_point is None else before.first_point
    for label, given in found.items():
        old = marks.get(label, Grade.GOOD)
        if label not in earlier:
            marks.setdefault(label, given)  # it counts once it is due
        elif not old.bad and old is not given and _timestamp(calendar, earlier[label]) >= first:
            give(earlier[label], old, given)

    oldest, following = due.spans[0].label, _following(due)
    kept = {label: int(mark) for label, mark in marks.items() if mark and label >= oldest}
    after = replace(before, marks=kept)
    if new:
        slack = max(_deadline(run, each) - _point(calendar, each) for each in (new[-1], following))
        after = replace(
            after,
            step=_seconds(calendar.step),
            first_point=first,
            last_point=_timestamp(calendar, new[-1]),
            next_point=_timestamp(calendar, following),
            slack=_seconds(slack),
        )
    return after, gradings, calendar.due_at(following)


def _faults(run: Run, due: DuePartitions, new: list[Span]) -> dict[str, Grade]:
    """By label. A failure that names no partition is held against the newest."""
    found: dict[str, Grade] = {}
    just_due = {span.label for span in new}
    for result in run.results:
        if result.status is not Status.FAIL:
            continue
        named = () if due.calendar is _DAYS else set(result.partitions) - {ALL.label}
        for label in named or [due.spans[-1].label]:
            # A partition that loses its rows afterwards was not late.
            if result.type == "freshness" or (result.type == "zero_rows" and label in just_due):
                found[label] = Grade.LATE
            else:
                found.setdefault(label, Grade.WRONG)
    return found


def _grade_if_sound(run: Run, span: Span) -> Grade:
    """A partition that nobody looked at when it fell due may have been late."""
    judged = all(result.status is not Status.ERROR for result in run.results)
    return Grade.GOOD if judged and run.at <= _deadline(run, span) else Grade.UNKNOWN


def _deadline(run: Run, span: Span) -> datetime:
    due_at = span.start if _calendar(run.table) is _DAYS else run.due_at(span)
    return _next_turn(run.table, due_at) + GRACE


def _next_turn(table: Table, after: datetime) -> datetime:
    every = table.check_every
    return every.after(after, table.timezone) if isinstance(every, Cron) else after + every


@lru_cache(maxsize=512)
def _ungraded(due: DuePartitions, last_point: int | None) -> list[Span]:
    """The due partitions that have no grade, oldest first. An outage can outlast `lookback`."""
    calendar, wall, spans = due.calendar, due.newest, []
    assert wall is not None
    if last_point is None:
        last_point = _timestamp(calendar, due.spans[0]) - 1
    last_point = max(last_point, _timestamp(calendar, due.spans[-1]) - _seconds(KEPT))
    while _timestamp(calendar, calendar.span(wall)) > last_point:
        if calendar.expects(wall):
            spans.append(calendar.span(wall))
        wall = calendar.shift(wall, -1)
    return spans[::-1]


@lru_cache(maxsize=512)
def _following(due: DuePartitions) -> Span:
    """The next partition that is expected."""
    calendar, wall = due.calendar, due.newest
    assert wall is not None
    for _ in range(_MOST_SKIPPED):
        wall = calendar.shift(wall, 1)
        if calendar.expects(wall):
            break
    return calendar.span(wall)


def _calendar(table: Table) -> Calendar:
    calendar = table.calendar
    return calendar if calendar.partition and not calendar.window else _DAYS


def _point(calendar: Calendar, span: Span) -> datetime:
    return span.start if calendar.snapshot else span.end


def _timestamp(calendar: Calendar, span: Span) -> int:
    return int(_point(calendar, span).timestamp())


def _seconds(length: timedelta) -> int:
    return int(length.total_seconds())
