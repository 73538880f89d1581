"""Whether each segment's data is still arriving."""

from dataclasses import replace
from datetime import timedelta

from tablewatch.checks.evidence import Evidence
from tablewatch.checks.observations import Observation, Past
from tablewatch.checks.periods import from_millis
from tablewatch.checks.results import Status, Verdict
from tablewatch.checks.segments.check import segments_in
from tablewatch.checks.segments.measures import Segment
from tablewatch.checks.segments.ranges import Expectation
from tablewatch.checks.segments.readings import (
    MOST_LISTED,
    MOST_TOLD,
    Quantity,
    and_the_rest,
    at_fault,
    finding,
    segments_verdict,
    title,
)
from tablewatch.checks.wording import count, duration


def judge_presence(evidence: Evidence, whole: Verdict) -> Verdict:
    """Fails if the newest due partition lacks a segment that it usually has."""
    measure = segments_in(evidence)
    readings = Expectation().readings(evidence, measure) if evidence.spans else []
    missed = [r for r in at_fault(readings) if not r.rows and r.label == readings[-1].label]
    if not missed:
        return replace(whole, details={**whole.details, "findings": []})
    verdict = segments_verdict(evidence, measure.column, Quantity(None, True), missed)
    return replace(verdict, value=whole.value, details=whole.details | verdict.details)


def last_seen(evidence: Evidence) -> Past:
    """By key, each segment's name and newest time. One that is out of sight keeps its last."""
    measure = segments_in(evidence)
    spans, seen = evidence.measured[measure].values(), dict(evidence.past[measure])
    by_key = [measure.by_key(cells) for cells in spans]
    for key, segment in measure.segments(spans).items():
        times = (measure.each.read(span[key]) for span in by_key if key in span)
        newest = max((time for time in times if time is not None), default=None)
        before = seen.get(str(key), Observation([None, None], evidence.seconds))
        name = before.cells[0] if segment.name is None else segment.name
        seen[str(key)] = before._replace(cells=[name, newest])
    return seen


def judge_ages(evidence: Evidence, max_age: timedelta, whole: Verdict) -> Verdict:
    """`whole` is the verdict on the table, which passed."""
    column, ages = segments_in(evidence).column, {}
    for key, observation in last_seen(evidence).items():
        name, millis = observation.cells
        age = None if millis is None else max(evidence.at - from_millis(millis), timedelta(0))
        ages[Segment(column, int(key), name)] = age
    stale = [(segment, age) for segment, age in ages.items() if age is None or age > max_age]
    stale.sort(key=lambda each: each[1] or timedelta.max)  # the one that has just stopped is news
    findings = [
        finding(None, segment, "age")
        | {"value": _seconds(age), "low": None, "high": _seconds(max_age)}
        for segment, age in stale[:MOST_LISTED]
    ]
    value = _seconds(max(filter(None, ages.values()), default=None)) or whole.value
    details = {**whole.details, "findings": findings}
    if not stale:
        message = f"{whole.message}, as it is for {count(len(ages), 'value')} of {column}"
        return Verdict(Status.PASS, message, value, (), details)
    message = and_the_rest([_describe(*each) for each in stale[:MOST_TOLD]], len(stale))
    message += f"; expected data at most {duration(max_age)} old"
    return Verdict(Status.FAIL, message, value, (), details)


def _describe(segment: Segment, age: timedelta | None) -> str:
    if age is None:
        return f"{title(segment)} has no data with a time"
    return f"newest data for {title(segment)} is {duration(age)} old"


def _seconds(age: timedelta | None) -> int | None:
    return None if age is None else round(age.total_seconds())
