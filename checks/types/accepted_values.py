from typing import Literal

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.fields import Column, Values
from tablewatch.checks.measures import Measure, Unlisted
from tablewatch.checks.row_rule import RowRule
from tablewatch.checks.wording import category, listing


class AcceptedValues(RowRule):
    """Fails when a column holds a value that is not listed."""

    type: Literal["accepted_values"]
    column: Column
    values: Values

    def faults(self, calendar: Calendar) -> dict[Measure[int], str]:
        values = listing(list(map(category, self.values)), most=6)
        return {Unlisted(self.column, self.values): f"{self.column} other than {values}"}
