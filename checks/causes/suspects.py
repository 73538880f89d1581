"""What to split a failing row count by, and which partitions to compare it with."""

import re
from collections.abc import Mapping
from datetime import timedelta

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.causes.measures import Categories, Slots
from tablewatch.checks.disclosure import HideValues, is_hidden
from tablewatch.checks.evidence import Evidence
from tablewatch.checks.names import words_of
from tablewatch.checks.partitioning import TimeColumn
from tablewatch.checks.periods import EPOCH, Period, Span, to_wall
from tablewatch.checks.schema import Kind
from tablewatch.checks.traits import ReadPolicy

MOST_COLUMNS, MOST_BILLED_COLUMNS = 30, 12
_MOST_TIMES = 2
_MOST_SLOTS = 36
_SLOT_LENGTHS = (timedelta(minutes=5), timedelta(hours=1), timedelta(days=1))
_WEEK = timedelta(weeks=1)
_KINDS = (Kind.TEXT, Kind.BOOLEAN, Kind.INTEGER)

_NO_CATEGORY = re.compile(
    r"""^id$|\b(
    [ug]uid|hash|ur[il]|json|payload|body|text|message|description|comments?|notes?|agent
    |year|quarter|month|week|day|hour|minute|date|dt|ds|time|timestamp|ts|at
    )$""",
    re.VERBOSE,
)
_A_CATEGORY = re.compile(
    r"""\b(
    app|browser|category|channel|country|currency|device|env|environment|kind|market|os|platform
    |provider|region|segment|shard|site|source|state|status|store|system|tenant|type|version
    )\b""",
    re.VERBOSE,
)


def categories(evidence: Evidence, hide_values: HideValues, reads: ReadPolicy) -> list[Categories]:
    """The columns likeliest to hold categories. Only their names and types are known."""
    schema = evidence.facts.schema
    dating = {column.casefold() for column in evidence.calendar.spec.time.columns}

    def unlikeliness(column: str) -> tuple[bool, bool]:
        words = words_of(column)
        is_number = schema.leaves[column].kind is Kind.INTEGER
        return not _A_CATEGORY.search(words), is_number or words.endswith((" id", " key"))

    columns = [
        column
        for column, field in schema.leaves.items()
        if field.kind in _KINDS
        and column.casefold() not in dating
        and not _NO_CATEGORY.search(words_of(column))
        and not is_hidden(column, schema, hide_values)
    ]
    most = MOST_COLUMNS if reads.free else MOST_BILLED_COLUMNS
    return [Categories(column) for column in sorted(columns, key=unlikeliness)[:most]]


def slots(evidence: Evidence, span: Span, hide_values: HideValues) -> list[Slots]:
    """By the partition column if it tells the time finely enough, or else by timestamps."""
    schema, own = evidence.facts.schema, evidence.calendar.spec.time
    fitting = (each for each in _SLOT_LENGTHS if span.end - span.start <= each * _MOST_SLOTS)
    length = next(fitting, _WEEK)
    period = own.format.period if own.format else None
    kind = schema.find(own.columns[0])[-1].kind
    is_date = kind is Kind.DATE and len(own.columns) == 1
    period = period or (Period.DAY if is_date else None)
    times = []
    if period is None or period.length <= length:
        times.append(own)
    if not times or (kind is Kind.TEXT and not own.format):  # such text may be only a date
        times += (
            TimeColumn((column,))
            for column, field in schema.leaves.items()
            if field.kind in (Kind.INSTANT, Kind.WALL_TIME)
            and not is_hidden(column, schema, hide_values)
        )
    offset = (span.start - EPOCH) % length
    return [
        Slots(time.columns[-1], time=time, length=length, offset=offset)
        for time in times[:_MOST_TIMES]
    ]


def usual_partitions(calendar: Calendar, span: Span, soundness: Mapping[Span, bool]) -> list[Span]:
    """Two that were sound, at the same time of the week if there are any.

    Where too few are known to be, the one a week before and the latest are tried.
    """
    seasonal = _earlier(calendar, span, step=max(_WEEK // calendar.step, 1), most=4)
    recent = _earlier(calendar, span, step=1, most=14)
    for candidates in (seasonal, recent):
        if sound := [each for each in candidates if soundness.get(each)]:
            return sorted(sound[:2])
    untried = ([each for each in group if each not in soundness] for group in (seasonal, recent))
    return sorted({group[0] for group in untried if group})


def _earlier(calendar: Calendar, span: Span, step: int, most: int) -> list[Span]:
    """The expected partitions at every `step` periods before `span`, newest first."""
    start = to_wall(span.start, calendar.zone)
    walls = (calendar.shift(start, -step * number) for number in range(1, most + 1))
    return [calendar.span(wall) for wall in walls if calendar.expects(wall)]
