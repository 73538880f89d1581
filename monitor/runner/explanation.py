"""The stage after judging: takes the follow-ups of a table's failures, and names their causes."""

import logging
from collections.abc import Callable, Collection
from dataclasses import fields, replace
from typing import Any, Self

from tablewatch.checks.causes.follow_up import FollowUp
from tablewatch.checks.causes.measures import Categories
from tablewatch.checks.check import Check
from tablewatch.checks.evidence import Evidence
from tablewatch.checks.measures import Measure
from tablewatch.checks.periods import BEGINNING, Span
from tablewatch.checks.results import Status, Verdict
from tablewatch.monitor.engines.layout import digest
from tablewatch.monitor.engines.scan import ScanResult
from tablewatch.monitor.model.errors import bug_report
from tablewatch.monitor.model.runs import Cost
from tablewatch.monitor.runner.binding import narrowed_for
from tablewatch.monitor.runner.judgement import Judgement, judge
from tablewatch.monitor.runner.planner import MeasurementPlanner
from tablewatch.monitor.runner.table_pass import TablePass

log = logging.getLogger(__name__)
_MOST_SPENT = 0.5
"""Of a source's daily cap. The rest is kept for the checks themselves."""


class FollowUpPlanner(MeasurementPlanner):
    """A planner that does not pay twice for one failure, even on a table with no fingerprint."""

    @classmethod
    def like(cls, planner: MeasurementPlanner) -> Self:
        return cls(**{field.name: getattr(planner, field.name) for field in fields(planner)})

    def __post_init__(self) -> None:
        super().__post_init__()
        self.scan = replace(self.scan, is_follow_up=True)
        self._marks: dict[tuple[Measure[Any], Span], str] = {}

    def want_for(self, follow_up: FollowUp, measure: Measure[Any], failure: str) -> None:
        """`failure` stands in for a fingerprint where there is none."""
        for span in follow_up.at_fault:
            self._marks[measure, span] = self.layout.fingerprint_of(span) or failure
        for span in follow_up.usual:  # like any baseline, it is kept as it was first read
            self._marks.setdefault((measure, span), "usual")
        self.want(measure, (*follow_up.usual, *follow_up.at_fault), BEGINNING)

    def collect(self, result: ScanResult) -> None:
        for measure in Categories.among(result.cells):
            result.cells[measure] = measure.disclosed(self.cells[measure] | result.cells[measure])
        super().collect(result)

    def _marker(self, measure: Measure[Any], lasting: bool) -> Callable[[Span], str | None]:
        return lambda span: self._marks[measure, span] if lasting else None


class Explanation:
    """One table's verdicts and their follow-ups. Whatever becomes of those, no status changes."""

    def __init__(self, table_pass: TablePass) -> None:
        self.table_pass, self._table = table_pass, table_pass.table
        self._judgements = [judge(each, table_pass.evidence(each)) for each in table_pass.checks]
        self.planner = FollowUpPlanner.like(table_pass.planner)
        self._follow_ups: dict[str, FollowUp] = {}
        self.lacks_causes = False
        """Whether a follow-up failed or was put off. Known once `judgements` has been called."""

    @property
    def planners(self) -> list[MeasurementPlanner]:
        return [*self.table_pass.planners, self.planner]

    @property
    def cost(self) -> Cost:
        """Of the whole pass. A partition that several stages read was still one partition."""
        table_pass, cost = self.table_pass, Cost()
        own = [table_pass.planner, self.planner]
        if table_pass.arrivals:
            own.append(table_pass.arrivals.planner)
        for planners in (own, *([other] for other in table_pass.planners[1:])):
            scanned = ScanResult()
            for planner in planners:
                scanned.add(planner.scanned)
            cost.add(replace(scanned.cost, partitions_scanned=len(scanned.touched)))
        return cost

    def plan(self, failed_before: Collection[str]) -> None:
        """`failed_before` names the checks that failed in the last pass too."""
        table = self._table
        # Each pass has a new window, which would be billed anew.
        skipped = failed_before if table.calendar.window and not table.traits.reads.free else ()
        for check, evidence, verdict in self._judgements:
            if verdict.status is Status.FAIL and check.name not in skipped:
                assert isinstance(evidence, Evidence)
                try:
                    self._plan(check, evidence, verdict)
                except Exception as error:
                    self._give_up(check, bug_report(error))
        budget = self.planner.engine.billing.budget() if self.planner.scan.needs else None
        if budget and budget.spent > budget.limit * _MOST_SPENT:
            self.planner.scan.needs.clear()

    def judgements(self) -> list[Judgement]:
        """With the causes that were found."""
        return [each._replace(verdict=self._explained(each)) for each in self._judgements]

    def _plan(self, check: Check, evidence: Evidence, verdict: Verdict) -> None:
        table = self._table
        if follow_up := check.follow_up(evidence, verdict, table.hide_values, table.traits.reads):
            failure = digest(verdict.message, evidence.today)
            for measure in follow_up.measures:
                self.planner.want_for(follow_up, narrowed_for(table, check, measure), failure)
            self._follow_ups[check.name] = follow_up

    def _explained(self, judgement: Judgement) -> Verdict:
        check, _, verdict = judgement
        if (follow_up := self._follow_ups.get(check.name)) is None:
            return verdict
        measured, spans = {}, (*follow_up.usual, *follow_up.at_fault)
        for measure in follow_up.measures:
            bound = narrowed_for(self._table, check, measure)
            cells = self.planner.cells.get(bound, {})
            if all(span in cells for span in spans):
                measured[measure] = {span: cells[span] for span in spans}
            else:
                self._give_up(check, str(self.planner.errors.get(bound, "it was not measured")))
        try:
            return follow_up.explain(verdict, measured)
        except Exception as error:
            self._give_up(check, bug_report(error))
            return verdict

    def _give_up(self, check: Check, reason: str) -> None:
        self.lacks_causes = True
        log.debug("%s: the follow-up of %s failed: %s", self._table.unique_name, check.name, reason)
