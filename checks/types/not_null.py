from typing import Literal

from checks.fields import Columns
from checks.measures import Measure, Nulls
from checks.row_rule import RowRule


class NotNull(RowRule):
    """Fails when a column is NULL."""

    type: Literal["not_null"]
    column: Columns

    def faults(self) -> dict[Measure[int], str]:
        return {Nulls(column): f"NULL in {column}" for column in self.column}
