"""How habits, and departures from them, read in results."""

from datetime import datetime

from tablewatch.checks.arrival.cadence import Cadence
from tablewatch.checks.arrival.timetable import Expected, Timetable
from tablewatch.checks.calendar import Calendar
from tablewatch.checks.periods import Period, to_wall
from tablewatch.checks.wording import duration, iso, moment


def when_expected(expected: Expected, calendar: Calendar) -> str:
    generous = f"expected rows by {iso(expected.due)}, while its usual time is being learned"
    return usually_here(expected, calendar) or generous


def usually_here(expected: Expected, calendar: Calendar) -> str:
    """Empty until that is learned."""
    if expected.usual is None:
        return ""
    return f"usually here by {_clock(expected.usual, expected.wall, calendar)}"


def late_load(timetable: Timetable, newest_due: str, at: datetime) -> tuple[str, str] | None:
    """Where partitions come in several loads: the one whose load is late, and a sentence."""
    calendar = timetable.calendar
    for each in timetable.partitions:
        label = calendar.spec.every.label(each.wall)
        if label == newest_due and each.partial and each.due <= at:
            return (
                label,
                f"only the first rows of {label} have come; {when_expected(each, calendar)}",
            )
        if label > newest_due and each.first_load and each.first_load.due <= at:
            clock = _clock(each.first_load.usual, each.wall, calendar)
            return label, f"no rows in {label}; the first are usually here by {clock}"
    return None


def usually_written(cadence: Cadence) -> str:
    return f"usually written within {duration(cadence.usual_gap)}"


def stalled(cadence: Cadence, at: datetime) -> str:
    silence = duration(at - cadence.written)
    since = moment(cadence.written)
    return f"not written for {silence}, since {since}; {usually_written(cadence)}"


def expectation(timetable: Timetable, at: datetime) -> dict[str, str]:
    """A result's details on the partition that is awaited."""
    awaited = timetable.awaited(at)
    return {"due": iso(awaited.due)} | ({"usual": iso(awaited.usual)} if awaited.usual else {})


def next_write(cadence: Cadence) -> dict[str, str]:
    """The same, for a table with no partitions."""
    return {"due": iso(cadence.due), "usual": iso(cadence.written + cadence.usual_gap)}


def _clock(at: datetime, partition: datetime, calendar: Calendar) -> str:
    """A time of day on the table's clock, with its date where that is not obvious."""
    wall = to_wall(at, calendar.zone)
    is_soon = calendar.spec.every in (Period.HOUR, Period.DAY) and (wall - partition).days <= 1
    return f"{wall:%H:%M} {calendar.zone.key}" + ("" if is_soon else f" on {wall:%Y-%m-%d}")
