from typing import Literal, Self

from pydantic import model_validator

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.fields import Column, Count, check_bounds
from tablewatch.checks.measures import Measure, WrongLength
from tablewatch.checks.row_rule import RowRule
from tablewatch.checks.wording import beyond


class Length(RowRule):
    """Fails when a text has fewer characters than `min`, or more than `max`."""

    type: Literal["length"]
    column: Column
    min: Count | None = None
    max: Count | None = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        check_bounds(self.min, self.max, required=True)
        return self

    def faults(self, calendar: Calendar) -> dict[Measure[int], str]:
        words = f"a length of {self.column} {beyond(self.min, self.max)}"
        return {WrongLength(self.column, self.min, self.max): words}
