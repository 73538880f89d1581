"""What every check type has."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

from pydantic import model_validator

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.causes.follow_up import FollowUp
from tablewatch.checks.disclosure import HideValues
from tablewatch.checks.evidence import Evidence, Facts
from tablewatch.checks.fields import Model, Severity, Text
from tablewatch.checks.measures import Cells, Extent, Measure, Sample
from tablewatch.checks.observations import Damage, Observation, Past, with_day
from tablewatch.checks.periods import ALL
from tablewatch.checks.results import Verdict
from tablewatch.checks.schema import Schema
from tablewatch.checks.traits import ReadPolicy


class AcceptedFinding(NamedTuple):
    """A column whose newest finding, as of a partition, was accepted as the new normal."""

    column: str
    partition: str
    """An ISO date, for a table with no partitions."""


class Fitting(NamedTuple):
    """What a check that covers every column must know of a table before it can measure."""

    schema: Schema
    calendar: Calendar
    hide_values: HideValues = False
    accepted: tuple[AcceptedFinding, ...] = ()


class Check(Model):
    """A rule for a table: what to measure, how to judge it, and what to remember of it."""

    type: str
    name: Text = ""
    severity: Severity = "fail"
    where: Text | None = None
    sample: Sample | None = None

    clocked: ClassVar[bool] = False
    """The verdict can change with time alone, so an idle pass judges it again."""
    needs_partitions: ClassVar[bool] = True
    """The check is skipped while no partition can be judged."""
    exact: ClassVar[bool] = False
    """The table's `sample` does not apply: counts are cheaper whole, and mean more."""
    resettable: ClassVar[bool] = False
    """It fails on a change from what it remembers, until `accept --check` makes it forget."""
    reports_losses: ClassVar[bool] = False
    """The partitions that it has at fault were damaged, and no other check may learn from them."""
    judges_backfills: ClassVar[bool] = True
    """It can judge a partition that was loaded long after its time, as `wait` may ask."""
    newest_only: ClassVar[bool] = False
    """It asks only about the newest partition, so it never leaves an older one at fault."""
    has_large_history: ClassVar[bool] = False
    """It remembers megabytes, so that is stored only once, and loaded for few tables at a time."""

    @model_validator(mode="before")
    @classmethod
    def _named_after_type(cls, data: Any) -> Any:
        return {"name": data.get("type"), **data}

    @abstractmethod
    def measures(self, calendar: Calendar) -> list[Measure[Any]]:
        """What the check needs to know."""

    def can_be_accepted(self, calendar: Calendar) -> bool:
        """Whether `accept --check` applies to it."""
        return self.resettable

    def fitted(self, fitting: Fitting) -> "Check":
        """The check as it runs on one table's columns. Raises ValueError if it cannot."""
        return self

    def history_read(self, calendar: Calendar, reads: ReadPolicy) -> int | None:
        """How many partitions before the judged ones are worth a scan. None for all of them."""
        return None

    def reads_rows(self, facts: Facts) -> bool:
        """False if these facts settle the verdict, so that nothing need be measured."""
        return True

    @abstractmethod
    def judge(self, evidence: Evidence) -> Verdict:
        """Its verdict on that. It says `fail`; the runner lowers that to the severity."""

    def follow_up(
        self, evidence: Evidence, verdict: Verdict, hide_values: HideValues, reads: ReadPolicy
    ) -> FollowUp | None:
        """What else to measure after it has failed, to name the cause."""
        return None

    def remembers(self, calendar: Calendar) -> list[Measure[Any]]:
        """The measures whose observations it keeps, and gets back in `Evidence.past`."""
        return [m for m in self.measures(calendar) if m.over in (Extent.HISTORY, Extent.PAST)]

    def learns_in(self, calendar: Calendar) -> bool:
        return any(measure.over is Extent.HISTORY for measure in self.remembers(calendar))

    def learns_cadence(self, calendar: Calendar) -> bool:
        """Whether it goes by how often the table is written, having nothing else to go by."""
        return False

    def observe(
        self, measure: Measure[Any], evidence: Evidence, verdict: Verdict, damage: Damage
    ) -> Past:
        """All that it is to remember of a measure after this pass.

        A partition is kept as it was first seen with rows. It follows a change only while it is
        judged, and only if it was at fault before or is not now.
        """
        past, at_fault = evidence.past[measure], set(verdict.partitions)

        def revised(seen: Observation | None, label: str, cells: Cells) -> Observation | None:
            if seen and seen.cells == cells and seen.sound:
                return seen
            if label in damage.lost or measure.is_empty(cells):
                return seen
            is_sound = label not in at_fault
            if seen is None:
                return Observation(list(cells), evidence.seconds, is_sound)
            if seen.sound and not (is_sound and self.supersedes(cells, seen.cells)):
                return seen
            return Observation(list(cells), seen.first_seen, is_sound)

        if not evidence.partitioned:
            today = revised(past.get(evidence.today), ALL.label, evidence.measured[measure][ALL])
            return with_day(past, evidence.today, today) if today else past
        judged, kept = {span.label for span in evidence.spans}, {}
        for span, cells in evidence.measured[measure].items():
            seen = past.get(span.label)
            if seen is None or span.label in judged:
                seen = revised(seen, span.label, cells)
            if seen:
                kept[span.label] = seen
        return kept

    def supersedes(self, new: Cells, old: Cells) -> bool:
        """Whether a sound partition's new cells, which pass too, are the truer ones."""
        return True
