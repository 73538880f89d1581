from typing import Literal

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.fields import Column, Values
from tablewatch.checks.measures import Measure
from tablewatch.checks.row_rule import RowRule
from tablewatch.checks.rule_measures import Listed
from tablewatch.checks.wording import category, listing


class ForbiddenValues(RowRule):
    """A rule against some values in a column, such as placeholders."""

    type: Literal["forbidden_values"]
    column: Column
    values: Values

    def faults(self, calendar: Calendar) -> dict[Measure[int], str]:
        values = listing(list(map(category, self.values)), most=6)
        words = f"{self.column} {'among' if len(self.values) > 1 else 'equal to'} {values}"
        return {Listed(self.column, self.values): words}
