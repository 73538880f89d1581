import re
from dataclasses import replace
from decimal import Decimal
from typing import Literal, Self

from pydantic import model_validator

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.evidence import Evidence
from tablewatch.checks.fields import Columns, Scalar, check_bounds
from tablewatch.checks.measures import Measure, OutOfRange
from tablewatch.checks.results import Status, Verdict
from tablewatch.checks.row_rule import RowRule
from tablewatch.checks.schema import Kind
from tablewatch.checks.wording import beyond

_NUMBER = r"-?\d+(\.\d+)?"


class Range(RowRule):
    """Fails when a column is below `min`, above `max`, or no number where they are."""

    type: Literal["range"]
    column: Columns
    min: Scalar | None = None
    max: Scalar | None = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        # How other text sorts depends on the column.
        if all(re.fullmatch(_NUMBER, end) for end in (self.min, self.max) if end):
            low, high = (Decimal(end) if end else None for end in (self.min, self.max))
            check_bounds(low, high, required=True)
        return self

    def faults(self, calendar: Calendar) -> dict[Measure[int], str]:
        return {
            OutOfRange(column, self.min, self.max): f"{column} {beyond(self.min, self.max)}"
            for column in self.column
        }

    def judge(self, evidence: Evidence) -> Verdict:
        verdict = super().judge(evidence)
        kinds = (evidence.facts.schema.find(column)[-1].kind for column in self.column)
        if verdict.status is Status.FAIL and Kind.FLOAT in kinds:
            return replace(verdict, message=f"{verdict.message} (NaN is in no range)")
        return verdict
