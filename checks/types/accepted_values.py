from typing import Literal

from checks.calendar import Calendar
from checks.fields import Column, Values
from checks.measures import Measure, Unlisted
from checks.row_rule import RowRule
from checks.wording import listing


class AcceptedValues(RowRule):
    """Fails when a column holds a value that is not listed."""

    type: Literal["accepted_values"]
    column: Column
    values: Values

    def faults(self, calendar: Calendar) -> dict[Measure[int], str]:
        words = f"{self.column} other than {listing(self.values, most=6)}"
        return {Unlisted(self.column, self.values): words}
