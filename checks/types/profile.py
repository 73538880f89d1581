from typing import Annotated, Any, Literal

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.check import Check, Fitting
from tablewatch.checks.evidence import Evidence
from tablewatch.checks.fields import Keyword, Names, Severity
from tablewatch.checks.measures import Extent, Measure, Rows
from tablewatch.checks.results import Verdict
from tablewatch.checks.series.rhythm import Sensitivity


class Profile(Check):
    """Warns when a column is unlike what it was in the table's earlier partitions."""

    type: Literal["profile"]
    severity: Severity = "warn"
    columns: Names = ()
    exclude: Names = ()
    sensitivity: Annotated[Sensitivity, Keyword] = "medium"

    has_large_history = True

    def fitted(self, fitting: Fitting) -> Check:
        from tablewatch.checks.profile.fitted import fit  # numpy is slow to import

        return fit(self, fitting)

    def measures(self, calendar: Calendar) -> list[Measure[Any]]:
        """Until it is fitted to a table's columns, it can only say how far back it reads."""
        return [Rows(over=Extent.HISTORY)]

    def judge(self, evidence: Evidence) -> Verdict:
        raise NotImplementedError("only a fitted profile can judge")
