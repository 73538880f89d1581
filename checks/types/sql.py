import re
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.check import Check
from tablewatch.checks.evidence import Evidence
from tablewatch.checks.fields import Count, Keyword, Text
from tablewatch.checks.measures import Extent, Measure, Returned
from tablewatch.checks.results import Status, Verdict
from tablewatch.checks.wording import count


class Sql(Check):
    """Fails when a read-only query returns rows."""

    type: Literal["sql"]
    query: Text
    max_rows: Count = 0
    scope: Annotated[Literal["partition", "table"], Keyword] = "partition"

    @model_validator(mode="after")
    def _can_be_narrowed(self) -> Self:
        if self.exact and (self.where or self.sample):
            raise ValueError('"where" and "sample" narrow {{ table }}, which the query lacks')
        if self.scope == "table" and re.search(r"\{\{\s*(start|end|partition)\s*\}\}", self.query):
            raise ValueError('with "scope: table" there is no partition: use only {{ table }}')
        return self

    @property
    def exact(self) -> bool:  # type: ignore[override]
        return not re.search(r"\{\{\s*table\s*\}\}", self.query)

    @property
    def needs_partitions(self) -> bool:  # type: ignore[override]
        return self.scope == "partition"

    def measures(self, calendar: Calendar) -> list[Measure[Any]]:
        return [self._returned()]

    def judge(self, evidence: Evidence) -> Verdict:
        returned = evidence.each(self._returned())
        bad = [span for span, rows in returned.items() if rows > self.max_rows]
        labels = tuple(span.label for span in bad if span.label and self.needs_partitions)
        total = sum(returned[span] for span in bad or returned)
        place = evidence.scope(labels, is_whole=self.scope == "table")
        message = f"the query returned {count(total, 'row')}{place}"
        message += f"; expected {f'at most {self.max_rows:,}' if self.max_rows else 'none'}"
        return Verdict(Status.FAIL if bad else Status.PASS, message, total, labels)

    def _returned(self) -> Returned:
        if self.scope == "table":
            return Returned(self.query, over=Extent.TABLE)
        # A query with no parameter has one answer, however many partitions are due.
        return Returned(self.query, over=Extent.DUE if "{{" in self.query else Extent.WINDOW)
