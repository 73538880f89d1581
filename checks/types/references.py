from typing import Literal, Self

from pydantic import model_validator

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.fields import Columns, Name
from tablewatch.checks.measures import Measure
from tablewatch.checks.row_rule import RowRule
from tablewatch.checks.rule_measures import Orphans
from tablewatch.checks.wording import key_name


class References(RowRule):
    """A rule that each key is found in another `table` of the same source, as a foreign key is."""

    type: Literal["references"]
    column: Columns
    table: Name
    to: Columns | None = None

    @model_validator(mode="after")
    def _pairs_its_columns(self) -> Self:
        if self.to and len(self.to) != len(self.column):
            raise ValueError('"column" and "to" must list as many columns, in the same order')
        return self

    def faults(self, calendar: Calendar) -> dict[Measure[int], str]:
        to = self.to or self.column
        words = f"{key_name(self.column)} not found as {key_name(to)} in {self.table}"
        return {Orphans(self.column, self.table, to): words}
