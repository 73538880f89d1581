"""A number held to a range, for a table or for one of its segments, and how that reads."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tablewatch.checks.evidence import Evidence
from tablewatch.checks.periods import ALL
from tablewatch.checks.results import Status, Verdict
from tablewatch.checks.segments.measures import Segment
from tablewatch.checks.wording import bounds, category, count

MOST_TOLD = 3
"""Segments in a message."""
MOST_LISTED = 50
"""Findings in one partition."""


class Reading(NamedTuple):
    """What one period held. It is `skipped` where there was nothing to hold it to."""

    label: str
    segment: Segment | None
    rows: int
    value: float | None
    low: float | None
    high: float | None
    status: Status

    @property
    def excess(self) -> float:
        """How far the value is outside its range."""
        value = self.value or 0
        below = 0 if self.low is None else self.low - value
        above = 0 if self.high is None else value - self.high
        return max(below, above, 0)


class Quantity(NamedTuple):
    """What some readings are of."""

    metric: str | None
    """The name of a metric. None for a number of rows."""
    is_learned: bool

    def describe(self, reading: Reading, place: str = "") -> str:
        """Such as "country BR has no rows in 2026-06-30; it usually has 500 to 700"."""
        if reading.low is None and reading.high is None:
            is_due = reading.status is Status.FAIL
            expectation = "it usually has some" if is_due else "still learning what is usual"
        else:
            usually = "it is usually" if self.metric else "it usually has"
            verb = usually if self.is_learned else "expected"
            expectation = f"{verb} {bounds(plain(reading.low), plain(reading.high))}"
        return f"{self._state(reading)}{place}; {expectation}"

    def findings(self, readings: Sequence[Reading]) -> list[dict[str, Any]]:
        """For the segments at fault in one period."""
        listed = at_fault(readings)[:MOST_LISTED]
        return [self._finding(each, each.segment) for each in listed if each.segment]

    def tell(self, readings: Sequence[Reading], place: str = "") -> str:
        """About the readings at fault in one period."""
        faults = at_fault(readings)
        if len(faults) > 1 and not any(each.rows for each in readings):
            return f"no rows{place}; expected them in {count(len(faults), 'segment')}"
        return and_the_rest(
            [self.describe(each, place) for each in faults[:MOST_TOLD]], len(faults)
        )

    def _finding(self, reading: Reading, segment: Segment) -> dict[str, Any]:
        metric, numbers = self.metric, (reading.value, reading.low, reading.high)
        if not reading.rows and (metric or reading.low is None):  # all it says is that rows are due
            metric, numbers = None, (0, 1, None)
        value, low, high = map(plain, numbers)
        found = finding(reading.label, segment, metric or "rows")
        return {**found, "value": value, "low": low, "high": high}

    def _state(self, reading: Reading) -> str:
        segment = reading.segment and title(reading.segment)
        if self.metric is None:
            return f"{segment} has {count(reading.rows, 'row') if reading.rows else 'no rows'}"
        subject = f"{self.metric} for {segment}" if segment else self.metric
        if reading.value is None:
            return f"{subject} has no {'value' if reading.rows else 'rows'}"
        # Beside a learned range, six digits say enough. Beside a bound, any of them may count.
        value = reading.value
        if self.is_learned and abs(value) < 1e6:
            value = float(f"{value:.6g}")
        return f"{subject} is {plain(value):,}"


def at_fault(readings: Sequence[Reading]) -> list[Reading]:
    """Those that vanished first, and then the furthest from their ranges."""
    faults = (each for each in readings if each.status is Status.FAIL)
    return sorted(faults, key=lambda each: (each.rows > 0, -each.excess))


def by_period(readings: Sequence[Reading]) -> dict[str, list[Reading]]:
    periods: dict[str, list[Reading]] = {}
    for reading in readings:
        periods.setdefault(reading.label, []).append(reading)
    return periods


def segments_verdict(
    evidence: Evidence, column: str, quantity: Quantity, readings: Sequence[Reading]
) -> Verdict:
    """Its value is the number of segments at fault. `readings` run oldest first."""
    if not evidence.partitioned:
        readings = [reading._replace(label=ALL.label) for reading in readings]
    faulty = {label: own for label, own in by_period(readings).items() if at_fault(own)}
    if labels := tuple(faulty):
        message = quantity.tell(faulty[labels[-1]], evidence.place(labels[-1:]))
        message += evidence.also("out of range", labels)
        findings = [each for own in faulty.values() for each in quantity.findings(own)]
        failing = len({reading.segment for reading in at_fault(readings)})
        return Verdict(Status.FAIL, message, failing, labels, {"findings": findings})
    status, message = Status.SKIPPED, f"still learning what is usual for each {column}"
    if judged := {reading.segment for reading in readings if reading.status is Status.PASS}:
        status = Status.PASS
        message = f"{quantity.metric or 'rows'} within range for {count(len(judged), 'value')}"
        message += f" of {column}{evidence.everywhere}"
    elif not quantity.is_learned:
        message = f"no rows{evidence.everywhere}"
    return Verdict(status, message, 0, (), {"findings": []})


def title(segment: Segment) -> str:
    """Such as "country BR", or "country #3fa2c" for a value that may not be shown."""
    name = segment.id if segment.name is None else category(segment.name)
    return f"{segment.column} {name}"


def finding(label: str | None, segment: Segment, metric: str) -> dict[str, Any]:
    """The keys that say what a finding is of."""
    unnamed = {"segment_id": segment.id} if segment.name is None else {}
    where = {"partition": label, "column": segment.column}
    return {**where, "metric": metric, "segment": segment.name, **unnamed}


def and_the_rest(sentences: list[str], segments: int) -> str:
    """Joins sentences about the first few of so many segments, and counts the others."""
    if more := segments - len(sentences):
        sentences = [*sentences, f"{count(more, 'more segment')} at fault"]
    return ". ".join(sentences)


def plain(number: float | None) -> float | None:
    """Without the noise that adding up floats leaves, or the point of a whole number."""
    if number is None:
        return None
    if abs(number) < 2**53 and number == int(number):
        return int(number)
    return float(f"{number:.13g}")
