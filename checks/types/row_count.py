from collections import Counter
from dataclasses import replace
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.causes.follow_up import FollowUp
from tablewatch.checks.causes.whereabouts import trace_rows
from tablewatch.checks.disclosure import HideValues
from tablewatch.checks.evidence import Evidence
from tablewatch.checks.fields import Count, Keyword, check_bounds
from tablewatch.checks.history import judge_days, judge_partitions, with_count
from tablewatch.checks.holidays import Region
from tablewatch.checks.learned import Point
from tablewatch.checks.measures import Cells, Extent, Measure, Rows
from tablewatch.checks.observations import Damage, Past
from tablewatch.checks.periods import ALL
from tablewatch.checks.results import Status, Verdict
from tablewatch.checks.segments.check import SegmentedCheck, refusal, segments_in
from tablewatch.checks.segments.ranges import Expectation
from tablewatch.checks.segments.readings import Quantity, at_fault, segments_verdict
from tablewatch.checks.series.rhythm import TOLERANCE, Sensitivity
from tablewatch.checks.traits import ReadPolicy
from tablewatch.checks.wording import bounds, count

HISTORY = Rows(over=Extent.HISTORY)


class RowCount(SegmentedCheck):
    """A check for too few rows in a partition, or too many. With no bounds, they are learned."""

    type: Literal["row_count"]
    min: Count | None = None
    max: Count | None = None
    sensitivity: Annotated[Sensitivity, Keyword] = "medium"
    holidays: Region | None = None

    exact = True
    resettable = True

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        check_bounds(self.min, self.max)
        for key in ("sensitivity", "holidays"):
            if not self.learns and key in self.model_fields_set:
                raise ValueError(f'"{key}" is for a learned range: remove it, or "min" and "max"')
        return self

    @property
    def learns(self) -> bool:
        return self.min is None and self.max is None

    @property
    def expectation(self) -> Expectation:
        """Of each segment."""
        return Expectation(self.min, self.max, TOLERANCE[self.sensitivity], self.holidays)

    @property
    def quantity(self) -> Quantity:
        return Quantity(None, self.learns)

    def measures(self, calendar: Calendar) -> list[Measure[Any]]:
        if self.by:
            return [self.by_segment(Rows())]
        return [HISTORY if self.learns else Rows()]

    def history_read(self, calendar: Calendar, reads: ReadPolicy) -> int | None:
        return self.expectation.history_read(calendar, reads) if self.by else None

    def judge(self, evidence: Evidence) -> Verdict:
        if self.by:
            return refusal(evidence) or self._judge_segments(evidence, self.by)
        if not self.learns:
            return self._judge_by_bounds(evidence)
        if evidence.partitioned:
            rows, usual = evidence.measured[HISTORY], evidence.baseline(HISTORY)
            points = judge_partitions(
                evidence.due_partitions, usual, evidence.spans, self.sensitivity, self.holidays
            )
            now = zip(points, evidence.spans, strict=True)
            return _verdict(evidence, [point._replace(rows=rows[span][0]) for point, span in now])
        total = evidence.total(HISTORY)
        days = with_count(evidence.past[HISTORY], evidence.today, total, evidence.seconds)
        today = [date.fromisoformat(evidence.today)]
        (point,) = judge_days(days, today, self.sensitivity, self.holidays)
        return _verdict(evidence, [point._replace(label=ALL.label, rows=total)])

    def follow_up(
        self, evidence: Evidence, verdict: Verdict, hide_values: HideValues, reads: ReadPolicy
    ) -> FollowUp | None:
        if self.by:  # its verdict names the segments already
            return None
        return trace_rows(
            self.measures(evidence.calendar)[0], self._allows, evidence, verdict, hide_values, reads
        )

    def observe(
        self, measure: Measure[Any], evidence: Evidence, verdict: Verdict, damage: Damage
    ) -> Past:
        if evidence.partitioned or self.by:
            return super().observe(measure, evidence, verdict, damage)
        past = evidence.past[measure]
        if damage.lost:
            return past
        return with_count(past, evidence.today, evidence.total(HISTORY), evidence.seconds)

    def supersedes(self, new: Cells, old: Cells) -> bool:
        """Late rows belong to a partition. A fall is a rewrite, and teaches nothing."""
        if self.by:
            return sum(rows for *_, rows in new[1:]) >= sum(rows for *_, rows in old[1:])
        return bool(new[0] > old[0])

    def _judge_segments(self, evidence: Evidence, column: str) -> Verdict:
        readings = self.expectation.readings(evidence, segments_in(evidence))
        newest = sum(each.rows for each in readings if each.label == readings[-1].label)
        surplus: Counter[str] = Counter()
        for each in at_fault(readings):
            label = each.label if evidence.partitioned else ALL.label
            surplus[label] += _surplus(each.rows, each.low, each.high)
        verdict = segments_verdict(evidence, column, self.quantity, readings)
        return replace(verdict, value=newest, surplus=surplus)

    def _judge_by_bounds(self, evidence: Evidence) -> Verdict:
        rows = evidence.each(Rows())
        newest = evidence.spans[-1]
        bad = [span for span in evidence.spans if not self._allows(rows[span])]
        shown = bad[-1] if bad else newest
        message = f"{count(rows[shown], 'row')}{evidence.place([shown.label])}"
        message += f"; expected {bounds(self.min, self.max)}"
        labels = tuple(span.label for span in bad)
        return Verdict(
            Status.FAIL if bad else Status.PASS,
            message + evidence.also("out of range", labels),
            rows[newest],
            labels,
            {"low": self.min, "high": self.max},
            {s.label: _surplus(rows[s], self.min, self.max) for s in bad},
        )

    def _allows(self, rows: int) -> bool:
        return (self.min or 0) <= rows and (self.max is None or rows <= self.max)


def _verdict(evidence: Evidence, points: list[Point]) -> Verdict:
    newest = points[-1]
    bad = [point for point in points if point.status is Status.FAIL]
    shown = bad[-1] if bad else newest
    labels = tuple(point.label for point in bad)
    message = shown.explain(evidence.place([shown.label])) + evidence.also("out of range", labels)
    if shown is not newest:
        message += newest.news
    return Verdict(
        shown.status,
        message,
        newest.rows,
        labels,
        {"low": newest.low, "high": newest.high},
        {point.label: _surplus(point.rows or 0, point.low, point.high) for point in bad},
    )


def _surplus(rows: int, low: float | None, high: float | None) -> int:
    """Of a count that is too high, the rows that can go before it is too low."""
    return rows - int(low or 0) if high is not None and rows > high else 0
