from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.causes.copies import compare_copies
from tablewatch.checks.causes.follow_up import FollowUp
from tablewatch.checks.check import Check
from tablewatch.checks.disclosure import HideValues
from tablewatch.checks.evidence import Evidence
from tablewatch.checks.fields import Columns, Keyword, Names, Ratio
from tablewatch.checks.measures import Extent, Measure, Repeats, Rows
from tablewatch.checks.results import NOTHING_DUE, Status, Verdict
from tablewatch.checks.traits import ReadPolicy
from tablewatch.checks.wording import allowance, count, key_name

_EXTENTS = {"partition": Extent.DUE, "window": Extent.WINDOW, "table": Extent.TABLE}


class Duplicates(Check):
    """Fails when a key repeats."""

    type: Literal["duplicates"]
    key: Columns | None = None
    ignore_columns: Names | None = None
    scope: Annotated[Literal["partition", "window", "table"], Keyword] = "partition"
    max_ratio: Ratio = 0
    ignore_null_keys: bool = False

    needs_partitions = False

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        if (self.key is None) == (self.ignore_columns is None):
            raise ValueError('set either "key", or "ignore_columns" to compare whole rows')
        if self.ignore_null_keys and self.key is None:
            raise ValueError('"ignore_null_keys" needs a "key"')
        return self

    def measures(self, calendar: Calendar) -> list[Measure[Any]]:
        return [self._repeats(), Rows(over=_EXTENTS[self.scope])]

    def judge(self, evidence: Evidence) -> Verdict:
        repeats = evidence.each(self._repeats())
        if not repeats:
            return NOTHING_DUE
        rows = evidence.each(Rows(over=_EXTENTS[self.scope]))
        repeating = [span for span, found in repeats.items() if found.surplus]
        bad = [span for span in repeating if repeats[span].surplus / rows[span] > self.max_ratio]
        surplus = sum(repeats[span].surplus for span in bad or repeating)
        keys = sum(repeats[span].keys for span in bad or repeating)

        labels = tuple(sorted(span.label for span in bad if span.label and self.scope != "table"))
        place = evidence.scope(labels, is_whole=self.scope == "table")
        key = key_name(self.key) if self.key else None
        what = f"{key} value" if key else "distinct row"
        if not surplus:
            message = f"no {key or 'row'} repeats{place}"
        else:
            message = f"{count(surplus, 'surplus row')} on {count(keys, what)}{place}"
            if self.max_ratio:
                among = sum(rows[span] for span in bad or repeating)
                message += allowance(surplus / among, self.max_ratio)
        status = Status.FAIL if bad else Status.PASS
        by_label = {span.label: repeats[span].surplus for span in bad}
        return Verdict(status, message, surplus, labels, {"duplicate_keys": keys}, by_label)

    def follow_up(
        self, evidence: Evidence, verdict: Verdict, hide_values: HideValues, reads: ReadPolicy
    ) -> FollowUp | None:
        rows = evidence.each(Rows(over=_EXTENTS[self.scope]))
        surplus = verdict.surplus or {}
        at_fault = {span: rows[span] for span in rows if span.label in surplus}
        return compare_copies(self._repeats(), at_fault, surplus, evidence.facts.schema, reads)

    def _repeats(self) -> Repeats:
        ignored = self.ignore_columns or ()
        return Repeats(self.key or (), ignored, self.ignore_null_keys, over=_EXTENTS[self.scope])
