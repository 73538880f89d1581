"""A table's recent partitions, laid out as a calendar."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.learned import Point
from tablewatch.checks.measures import Extent
from tablewatch.checks.periods import Period, Span
from tablewatch.checks.results import Result, Status
from tablewatch.checks.wording import count, moment
from tablewatch.monitor.model.runs import Run

LEGEND = {
    "pass": "Passes",
    "fail": "Fails",
    "warn": "Warning",
    "unknown": "Not checked",
    "earlier": "Earlier",
    "unusual": "Out of range",
    "accepted": "Accepted gap",
    "coming": "Not due yet",
    "none": "Not expected",
}
_COMING = 2
"""How many partitions that are not yet due are shown."""
_MOST_EARLIER_ROWS = 20
_MOST_IN_A_ROW = 25


class Cell(NamedTuple):
    """One partition's square in the calendar."""

    state: str
    text: str
    title: str


class Sheet(NamedTuple):
    """A table's calendar: rows of cells, with their headings and legend."""

    headings: Sequence[str]
    rows: list[tuple[str, list[Cell]]]

    @property
    def legend(self) -> dict[str, str]:
        states = {cell.state for _, cells in self.rows for cell in cells}
        return {state: words for state, words in LEGEND.items() if state in states}


class _Layout(NamedTuple):
    rows: int
    row_name: Callable[[datetime], str]
    """Partitions for which this is the same share a row."""
    cell_text: str
    """A format of the partition's time."""
    headings: Sequence[str] = ()
    time_heading: str = ""
    """The format of headings that are the cells' own times, where those depend on the table."""


_HOURS = ["" if hour % 6 else f"{hour:02}" for hour in range(24)]
_LAYOUTS = {
    Period.HOUR: _Layout(7, lambda wall: f"{wall:%b %d}", "", _HOURS),
    Period.DAY: _Layout(6, lambda w: f"{w - timedelta(w.weekday()):%b %d}", "%d", "MTWTFSS"),
    Period.WEEK: _Layout(6, lambda wall: f"{wall:%b %Y}", "%d"),
    Period.MONTH: _Layout(4, lambda wall: f"{wall.year} H{(wall.month + 5) // 6}", "%b"),
}
_BY_DAY = _Layout(7, lambda wall: f"{wall:%b %d}", "", time_heading="%H")
_BY_HOUR = _Layout(7, lambda wall: f"{wall:%H}:00", "", time_heading=":%M")


def sheet_of(run: Run, points: Sequence[Point], gaps: Mapping[str, str]) -> Sheet | None:
    """`gaps` holds the reason for each accepted partition."""
    calendar, due_partitions = run.table.calendar, run.due_partitions
    if (newest := due_partitions.newest) is None:
        return None
    layout = _layout(calendar)
    lines = _lines(run, newest, layout)
    stalls = _stalls(run)
    counted = {point.label: point for point in points}
    due = {span.label for span in due_partitions.spans}
    checked = _judges_partitions(run)

    def cell(wall: datetime) -> Cell:
        span = calendar.span(wall)
        point = counted.get(span.label)
        faults = [result for result in run.results if span.label in result.partitions]
        note = "" if point is None or point.rows is None else count(point.rows, "row")
        if wall <= newest and calendar.expects(wall) and span.label not in gaps:
            faults += [result for result, at in stalls if span.start > at and result not in faults]
        if faults:
            state = min(faults, key=lambda result: result.status.rank).status.value
            note = ", ".join(filter(None, (*(result.check for result in faults), note)))
        elif span.label in gaps:
            state, note = "accepted", gaps[span.label]
        elif due_partitions.expired and wall <= due_partitions.expired:
            state, note = "none", "expired"
        elif not calendar.expects(wall):
            state = "none"
        elif wall > newest:
            state, note = "coming", _when(run, span)
        elif point and point.status is Status.FAIL:
            state = "unusual"
        elif span.label in due:
            state = "pass" if checked else "unknown"
        elif point:
            state = "earlier"
        else:
            state = "unknown"
        title = ": ".join(filter(None, (span.label, LEGEND[state], note)))
        return Cell(state, wall.strftime(layout.cell_text), title)

    rows = [(name, list(map(cell, line))) for name, line in lines]
    return Sheet(_headings(layout, max((line for _, line in lines), key=len)), rows)


def _lines(run: Run, newest: datetime, layout: _Layout) -> list[tuple[str, list[datetime]]]:
    """The latest rows of partitions, after any earlier row that has one at fault."""
    calendar, spans = run.table.calendar, run.due_partitions.spans
    back = 0
    while spans and calendar.span(calendar.shift(newest, -back)).start > spans[0].start:
        back += 1
    walls = [
        calendar.shift(newest, n) for n in range(-back - _MOST_IN_A_ROW * layout.rows, _COMING + 1)
    ]
    lines = [(name, list(line)) for name, line in groupby(walls, layout.row_name)]
    at_fault = {label for result in run.results for label in result.partitions}
    earlier = [
        (name, line)
        for name, line in lines[: -layout.rows]
        if any(calendar.span(wall).label in at_fault for wall in line)
    ]
    return earlier[-_MOST_EARLIER_ROWS:] + lines[-layout.rows :]


def _headings(layout: _Layout, line: Sequence[datetime]) -> Sequence[str]:
    if not layout.time_heading:
        return layout.headings
    every = max(len(line) // 4, 1)
    return ["" if n % every else wall.strftime(layout.time_heading) for n, wall in enumerate(line)]


def _stalls(run: Run) -> list[tuple[Result, datetime]]:
    """Each check that finds the data too old, with the time of the newest."""
    return [
        (result, datetime.fromisoformat(result.details["newest"]))
        for result in run.results
        if result.status in (Status.FAIL, Status.WARN)
        and result.details.get("newest")
        and not (result.partitions or result.details.get("findings"))
    ]


def _when(run: Run, span: Span) -> str:
    """When a partition that is still to come is expected, as far as that is known."""
    if not run.table.calendar.learns_arrival:
        return f"due {moment(run.due_at(span))}"
    if not (expected := run.timetable and run.timetable.find(span.label)):
        return ""
    usual = f"usually here by {moment(expected.usual)}, " if expected.usual else ""
    return f"{usual}due {moment(expected.due)}"


def _layout(calendar: Calendar) -> _Layout:
    if calendar.window is None:
        return _LAYOUTS[calendar.spec.every]
    return _BY_HOUR if calendar.window < timedelta(hours=1) else _BY_DAY


def _judges_partitions(run: Run) -> bool:
    """Whether a due partition that no result names is known to be sound."""
    calendar, verdicts = run.table.calendar, {r.check: r.status for r in run.results}
    return Status.ERROR not in verdicts.values() and any(
        measure.over is not Extent.TABLE
        for check in run.table.checks
        if not check.clocked and verdicts[check.name] is not Status.SKIPPED
        for measure in check.measures(calendar)
    )
