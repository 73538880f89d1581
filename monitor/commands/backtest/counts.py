"""Makes a regular series of the rows of a `ts,count` file."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import pairwise
from pathlib import Path
from statistics import multimode

from tablewatch.checks.periods import Period
from tablewatch.checks.series.rhythm import DAY, MONTH
from tablewatch.monitor.commands.backtest.counts_file import MAX_PERIODS, CountRow, read_rows
from tablewatch.monitor.model.errors import UserError

SHORTEST_STEP = timedelta(minutes=1)


@dataclass(frozen=True)
class Counts:
    """A series of consecutive periods. One that the file leaves out has the count None."""

    starts: list[datetime]
    counts: list[int | None]
    step: timedelta

    @property
    def labels(self) -> list[str]:
        dates = all(start.time() == time() and not start.tzinfo for start in self.starts)
        dates = dates and self.step >= DAY
        return [(start.date() if dates else start).isoformat() for start in self.starts]


def read_counts(path: Path) -> Counts:
    """Rows may be in any order. The commonest distance between them is the step."""
    rows = list(read_rows(path))
    if len({row.start.tzinfo is None for row in rows}) > 1:
        odd = next(row for row in rows if row.start.tzinfo is None)
        raise UserError(f"{odd.where}: ts has no UTC offset but others do; give all or none one")
    rows.sort(key=lambda row: row.start)
    for earlier, later in pairwise(rows):
        if earlier.start == later.start:
            raise UserError(
                f"{later.where}: {later.start} is also at {earlier.where}; keep one row per period"
            )
    if not rows:
        raise UserError(f"{path}: there are no rows under the header")
    step = _step(rows)
    if step < SHORTEST_STEP:
        raise UserError(f"{path}: rows are {step} apart; sum them to periods of a minute or more")

    starts: list[datetime] = [rows[0].start]
    counts = [rows[0].rows]
    for earlier, row in pairwise(rows):
        periods = _periods_between(earlier, row, step)
        if len(starts) + periods > MAX_PERIODS:
            raise UserError(
                f"{row.where}: {row.start} is more than {MAX_PERIODS:,} periods after the first "
                f"row, {starts[0]}; correct the times or use a shorter history"
            )
        starts += [*(_after(earlier.start, each, step) for each in range(1, periods)), row.start]
        counts += [*[None] * (periods - 1), row.rows]
    return Counts(starts, counts, step)


def _step(rows: list[CountRow]) -> timedelta:
    distances = [later.start - earlier.start for earlier, later in pairwise(rows)]
    step = min(multimode(distances), default=DAY)
    if step >= 28 * DAY and all(row.start.day == 1 for row in rows):
        return MONTH
    # Days in a zone last 23 to 25 hours.
    return round(step / DAY) * DAY if step >= timedelta(hours=23) and rows[0].start.tzinfo else step


def _periods_between(earlier: CountRow, later: CountRow, step: timedelta) -> int:
    first, last = earlier.start, later.start
    if step >= DAY:
        first, last = first.replace(tzinfo=None), last.replace(tzinfo=None)
    if step == MONTH:
        periods = (last.year - first.year) * 12 + last.month - first.month
        regular = first.day == last.day == 1
    else:
        periods, rest = divmod(last - first, step)
        regular = not rest
    if not (periods and regular):
        raise UserError(
            f"{later.where}: {later.start} is {last - first} after the row before it, but most "
            f"rows are {step} apart; make each ts the start of its period"
        )
    return periods


def _after(start: datetime, periods: int, step: timedelta) -> datetime:
    return Period.MONTH.shift(start, periods) if step == MONTH else start + periods * step
