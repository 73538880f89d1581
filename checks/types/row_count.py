from typing import Any, Literal, Self

from pydantic import model_validator

from checks.calendar import Calendar
from checks.check import Check
from checks.fields import Count
from checks.measures import Measure, Rows
from checks.results import Status, Verdict
from checks.window import Window
from checks.wording import bounds, count


class RowCount(Check):
    """Fails when a partition has too few rows, or too many."""

    type: Literal["row_count"]
    min: Count | None = None
    max: Count | None = None

    exact = True

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError('"min" is above "max"')
        return self

    def measures(self, calendar: Calendar) -> list[Measure[Any]]:
        return [Rows()]

    def judge(self, window: Window) -> Verdict:
        rows = window.each(Rows())
        newest = window.spans[-1]
        if self.min is None and self.max is None:
            return Verdict(Status.SKIPPED, "no bounds are set", rows[newest])
        bad = [span for span in window.spans if not self._allows(rows[span])]
        shown = bad[-1] if bad else newest
        message = f"{count(rows[shown], 'row')}{window.place([shown.label])}"
        message += f"; expected {bounds(self.min, self.max)}"
        if len(bad) > 1:
            message += f"; also out of range{window.place([span.label for span in bad[:-1]])}"
        return Verdict(
            Status.FAIL if bad else Status.PASS,
            message,
            rows[newest],
            tuple(span.label for span in bad),
            {"low": self.min, "high": self.max},
        )

    def _allows(self, rows: int) -> bool:
        return (self.min or 0) <= rows and (self.max is None or rows <= self.max)
