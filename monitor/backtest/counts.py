"""Reads a `ts,count` file into a regular series."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import pairwise
from pathlib import Path
from statistics import multimode
from typing import NamedTuple

from checks.learned import DAY, MONTH
from checks.periods import Period
from monitor.errors import UserError

MAX_PERIODS = 50_000
SHORTEST_STEP = timedelta(minutes=1)


@dataclass(frozen=True)
class Counts:
    """Consecutive periods. One that the file leaves out or blank has the count None."""

    starts: list[datetime]
    counts: list[int | None]
    step: timedelta

    @property
    def labels(self) -> list[str]:
        dates = all(start.time() == time() and not start.tzinfo for start in self.starts)
        dates = dates and self.step >= DAY
        return [(start.date() if dates else start).isoformat() for start in self.starts]


class _Row(NamedTuple):
    start: datetime
    rows: int | None
    where: str


def read_counts(path: Path) -> Counts:
    """Rows may be in any order. The commonest distance between them is the step."""
    rows = list(_rows(path))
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


def _rows(path: Path) -> Iterator[_Row]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise UserError(f"{path}: this is not UTF-8 text; save it as CSV in UTF-8") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    header = next((line for line in lines if line.strip()), "")
    reader = csv.reader(lines, delimiter=max(",;\t|", key=header.count), skipinitialspace=True)
    try:
        records = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise UserError(f"{path}:{reader.line_num}: {error}") from None
    records = [(line, cells) for line, cells in records if any(cells)]
    line, names = records[0] if records else (1, [])
    names = [name.lower() for name in names]
    if names.count("ts") != 1 or names.count("count") != 1:
        raise UserError(
            f"{path}:{line}: the first line must name the columns ts and count, separated by a "
            f"comma, a semicolon, a tab or |; it is {header[:60]!r}"
        )
    for line, cells in records[1:]:
        where = f"{path}:{line}"
        if len(cells) < len(names) or any(cells[len(names) :]):
            raise UserError(f"{where}: {len(cells)} fields where the header has {len(names)}")
        start, count = cells[names.index("ts")], cells[names.index("count")]
        yield _Row(_start(start, where), _count(count, where), where)


def _start(text: str, where: str) -> datetime:
    # A month's label has no day, and BigQuery ends its timestamps with " UTC".
    iso = f"{text}-01" if re.fullmatch(r"\d{4}-\d\d", text) else text.removesuffix(" UTC")
    try:
        start = datetime.fromisoformat(iso)
    except ValueError:
        start = None
    if start is None or not 1900 <= start.year < 9000:
        raise UserError(
            f"{where}: ts {text[:40]!r} is not an ISO date or time since 1900; "
            "write it as 2024-01-22 or 2024-01-22T13:00"
        )
    return start


def _count(text: str, where: str) -> int | None:
    if not text:
        return None
    # "1.000" is refused: it is a thousand in much of the world.
    if whole := re.fullmatch(r"([0-9]{1,18})(\.00?)?", text):
        return int(whole[1])
    raise UserError(
        f"{where}: count {text[:40]!r} is not a number of rows; "
        "write digits alone, or leave it blank if it is unknown"
    )


def _step(rows: list[_Row]) -> timedelta:
    distances = [later.start - earlier.start for earlier, later in pairwise(rows)]
    step = min(multimode(distances), default=DAY)
    if step >= 28 * DAY and all(row.start.day == 1 for row in rows):
        return MONTH
    # Days in a zone last 23 to 25 hours.
    return round(step / DAY) * DAY if step >= timedelta(hours=23) and rows[0].start.tzinfo else step


def _periods_between(earlier: _Row, later: _Row, step: timedelta) -> int:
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
