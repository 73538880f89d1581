from typing import Literal

from checks.calendar import Calendar
from checks.fields import Columns
from checks.measures import Extent, Measure, Nulls
from checks.row_rule import RowRule


class NotNull(RowRule):
    """Fails when a column is NULL."""

    type: Literal["not_null"]
    column: Columns

    def faults(self, calendar: Calendar) -> dict[Measure[int], str]:
        dating = calendar.partition.time.columns if calendar.partition else ()
        apart = {column.casefold(): Extent.UNDATED for column in dating}
        return {
            Nulls(column, over=apart.get(column.casefold(), Extent.DUE)): f"NULL in {column}"
            for column in self.column
        }
