"""The shape shared by checks that count the rows which break a rule."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any, Literal

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.causes.follow_up import FollowUp
from tablewatch.checks.causes.offenders import breaches, name_offenders
from tablewatch.checks.check import Check
from tablewatch.checks.disclosure import HideValues
from tablewatch.checks.evidence import Evidence
from tablewatch.checks.fields import Count, Keyword, Ratio
from tablewatch.checks.measures import Extent, Measure, Rows
from tablewatch.checks.results import Status, Verdict
from tablewatch.checks.traits import ReadPolicy
from tablewatch.checks.wording import allowance, count

_EVERY_ROW = Rows(over=Extent.TABLE)


class RowRule(Check):
    """A check that fails when more rows break its rule than `max_rows` or `max_ratio` allows.

    With neither, it allows none.
    """

    max_ratio: Ratio = 0
    max_rows: Count | None = None
    scope: Annotated[Literal["partition", "table"], Keyword] = "partition"

    @abstractmethod
    def faults(self, calendar: Calendar) -> dict[Measure[int], str]:
        """What to count, each with words that follow "12 rows with"."""

    @property
    def needs_partitions(self) -> bool:  # type: ignore[override]
        return self.scope == "partition"

    def measures(self, calendar: Calendar) -> list[Measure[Any]]:
        faults = self.scoped_faults(calendar)
        if self.scope == "table":
            return [_EVERY_ROW, *faults]
        is_share_of_all = self.max_ratio and any(m.over is not Extent.DUE for m in faults)
        return [Rows(), *faults, *([_EVERY_ROW] if is_share_of_all else [])]

    def scoped_faults(self, calendar: Calendar) -> dict[Measure[int], str]:
        """The `faults`, as they are measured."""
        faults = self.faults(calendar)
        if self.scope == "partition":
            return faults
        return {replace(measure, over=Extent.TABLE): words for measure, words in faults.items()}

    def judge(self, evidence: Evidence) -> Verdict:
        faults = self.scoped_faults(evidence.calendar)
        counted = evidence.each(_EVERY_ROW if self.scope == "table" else Rows())
        among = sum(counted.values())
        if _EVERY_ROW in evidence.measured:
            among = evidence.total(_EVERY_ROW)
        clauses, failing, tolerated = [], 0, 0
        labels: set[str] = set()
        findings: list[dict[str, Any]] = []
        for measure, words in faults.items():
            found = evidence.each(measure)
            # Rows that lie in no partition are a share of all rows.
            rows = {span: counted.get(span, max(among, found[span])) for span in found}
            bad = {span: n for span, n in found.items() if self._is_too_many(n, rows[span])}
            tolerated += sum(found.values())
            if not bad:
                continue
            total = sum(bad.values())
            failing += total
            findings += breaches(self.type, measure, bad, rows)
            is_whole = measure.over is Extent.TABLE and evidence.partitioned
            own = [] if is_whole else [span.label for span in bad if span.label]
            labels.update(own)
            place = evidence.scope(own, is_whole) if own or is_whole else ""
            allowed = self._allowance(total, sum(rows[span] for span in bad), len(bad))
            clauses.append(f"{count(total, 'row')} with {words}{place}{allowed}")
        if clauses:
            findings.sort(key=lambda finding: finding["partition"])
            message, at_fault = "; ".join(clauses), tuple(sorted(labels))
            return Verdict(Status.FAIL, message, failing, at_fault, {"findings": findings})
        is_whole = self.scope == "table"
        message = f"{count(tolerated, 'row')} with {' or '.join(faults.values())}"
        message += evidence.scope((), is_whole)
        if tolerated:
            message += self._allowance(tolerated, among, 1 if is_whole else len(evidence))
        return Verdict(Status.PASS, message, tolerated)

    def follow_up(
        self, evidence: Evidence, verdict: Verdict, hide_values: HideValues, reads: ReadPolicy
    ) -> FollowUp | None:
        return name_offenders(evidence, verdict, hide_values)

    def _is_too_many(self, at_fault: int, rows: int) -> bool:
        if self.max_rows is not None and at_fault > self.max_rows:
            return True
        has_ratio = self.max_ratio > 0 or self.max_rows is None
        return has_ratio and at_fault > 0 and at_fault / rows > self.max_ratio

    def _allowance(self, at_fault: int, rows: int, partitions: int) -> str:
        if not self.max_rows:
            return allowance(at_fault / rows, self.max_ratio if self.max_rows is None else 0)
        most = count(self.max_rows, "row") + (" in each" if partitions > 1 else "")
        if self.max_ratio:
            return f"{allowance(at_fault / rows, self.max_ratio)} and {most}"
        return f"; expected at most {most}"
