from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.evidence import Evidence
from tablewatch.checks.fields import Keyword, Number, Text, check_bounds
from tablewatch.checks.measures import Extent, Measure
from tablewatch.checks.periods import ALL
from tablewatch.checks.results import NOTHING_DUE, Status, Verdict
from tablewatch.checks.segments.check import SegmentedCheck, refusal, segments_in
from tablewatch.checks.segments.measures import Aggregate
from tablewatch.checks.segments.ranges import Expectation
from tablewatch.checks.segments.readings import Quantity, Reading, plain, segments_verdict
from tablewatch.checks.series.rhythm import TOLERANCE, Sensitivity
from tablewatch.checks.traits import ReadPolicy


class Metric(SegmentedCheck):
    """A check that an aggregate is from `min` to `max` or, with neither, in its learned range."""

    type: Literal["metric"]
    expression: Text
    min: Number | None = None
    max: Number | None = None
    sensitivity: Annotated[Sensitivity, Keyword] = "medium"

    resettable = True

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        check_bounds(self.min, self.max)
        if not self.expectation.is_learned and "sensitivity" in self.model_fields_set:
            raise ValueError('"sensitivity" is for a learned range: remove it, or "min" and "max"')
        return self

    @property
    def expectation(self) -> Expectation:
        return Expectation(self.min, self.max, TOLERANCE[self.sensitivity])

    @property
    def quantity(self) -> Quantity:
        name = self.expression if self.name == self.type else self.name
        return Quantity(name, self.expectation.is_learned)

    def measures(self, calendar: Calendar) -> list[Measure[Any]]:
        if self.by:
            return [self.by_segment(Aggregate(self.expression))]
        over = Extent.HISTORY if self.expectation.is_learned else Extent.DUE
        return [Aggregate(self.expression, over=over)]

    def history_read(self, calendar: Calendar, reads: ReadPolicy) -> int | None:
        return self.expectation.history_read(calendar, reads)

    def judge(self, evidence: Evidence) -> Verdict:
        if self.by is None:
            return self._judge_whole(evidence)
        if refused := refusal(evidence):
            return refused
        readings = self.expectation.readings(evidence, segments_in(evidence))
        return segments_verdict(evidence, self.by, self.quantity, readings)

    def _judge_whole(self, evidence: Evidence) -> Verdict:
        if not (readings := self._readings(evidence)):
            return NOTHING_DUE
        newest = readings[-1]
        bad = [reading for reading in readings if reading.status is Status.FAIL]
        shown, labels = (bad or readings)[-1], tuple(reading.label for reading in bad)
        message = self.quantity.describe(shown, evidence.place([shown.label]))
        message += evidence.also("out of range", labels)
        details = {"low": plain(newest.low), "high": plain(newest.high)}
        return Verdict(shown.status, message, plain(newest.value), labels, details)

    def _readings(self, evidence: Evidence) -> list[Reading]:
        ((measure, cells),) = evidence.measured.items()
        expectation = self.expectation
        if not expectation.is_learned:
            return [expectation.bounded(span.label, None, cells[span]) for span in evidence.spans]
        readings = expectation.readings(evidence, measure)
        return readings if evidence.partitioned else [readings[0]._replace(label=ALL.label)]
