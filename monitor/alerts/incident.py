"""An incident, and the faults that it holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, cast

from tablewatch.checks.results import Status, worst
from tablewatch.checks.symptoms import Symptom
from tablewatch.monitor.alerts.messages import Destination, LookAt, Tone
from tablewatch.monitor.alerts.timeline import Action

AGED_OUT = "It passes only since older rows are no longer checked, and was not seen to be fixed."

Effect = Literal["late", "lost", "fewer", "more"]
"""What a fault does to the number of rows."""


@dataclass(frozen=True, slots=True)
class Fault:
    """A check that fails or cannot run. New figures in its message are not a change."""

    check: str
    status: Status
    since: datetime
    message: str = field(compare=False)
    partitions: tuple[str, ...] = ()
    error: str = ""
    """Why a check that was failing can no longer run."""
    seen_at: datetime | None = field(default=None, compare=False)
    """When the check last found it."""
    symptoms: tuple[Symptom, ...] | None = None
    """What was found, and in which columns. None if it was stored before those were noted."""
    inherited: tuple[Symptom, ...] = ()
    """The symptoms that it had when they were first noted. People have heard of them."""
    confined: bool = False
    """Only some columns' values are wrong. No row or column is missing."""
    job: str = ""
    """The job that writes the table and its state, if its last run has not completed."""
    job_run: str = ""
    job_link: str | None = None
    effect: Effect | None = field(default=None, compare=False)
    expected: datetime | None = field(default=None, compare=False)
    """When the first load that is late should have come, by the table's habit."""
    source: str = field(default="", compare=False)
    """Its table's, by which that is told from a namesake that comes later."""
    type: str = field(default="", compare=False)
    """Its check's, if that has failed."""

    @property
    def own_symptoms(self) -> list[Symptom]:
        return [each for each in self.symptoms or () if each not in self.inherited]


Faults = dict[str, Fault]
"""A table's, by check."""


def failing_since(faults: Faults) -> datetime:
    return min(fault.since for fault in faults.values())


def severity_of(faults: Mapping[str, Faults]) -> Status:
    """The worst status among the faults of several tables."""
    return worst(fault.status for own in faults.values() for fault in own.values())


@dataclass(eq=False, slots=True)
class Incident:
    """One problem: a table's faults with those downstream of it, or an unreachable source."""

    id: int
    subject: str
    """The table that is the cause, or the source."""
    opened_at: datetime
    of_source: bool = False
    severity: Status = Status.ERROR
    faults: dict[str, Faults] = field(default_factory=dict)
    """By table. A source's incident holds the one table that first showed it."""
    findings: Faults = field(default_factory=dict)
    """The subject's latest faults, which outlast its recovery."""
    reloading: dict[str, datetime] = field(default_factory=dict)
    """Tables whose upstream is well again, and until when they may take to follow."""
    caveats: list[str] = field(default_factory=list)
    """The ways in which its faults ended without being fixed."""
    left_failing: list[str] = field(default_factory=list)
    """Dependants that did not follow the subject's recovery, and moved to other incidents."""
    clear_since: datetime | None = None
    hold: timedelta = timedelta(0)
    """How long it must stay clear before it closes. Flapping lengthens this."""
    closed_at: datetime | None = None
    merged_into: int | None = None
    due: datetime | None = None
    """When to see whether people need to hear of a change."""
    threads: list[int] = field(default_factory=list)
    firing: dict[str, Any] | None = None
    """The alert that Alertmanager holds."""
    timeline: list[Action] = field(default_factory=list)
    waiting_since: datetime | None = None
    """Since when it has been waiting for an acknowledgement. Escalation counts from this."""
    escalated_to: list[Destination] = field(default_factory=list)
    query: str | None = None
    """SQL that shows the rows behind the subject's worst fault."""

    @property
    def name(self) -> str:
        """The subject, as a sentence names it."""
        return f"source {self.subject}" if self.of_source else self.subject

    @property
    def own_faults(self) -> Faults:
        """The subject's present faults. There are none while only its dependants fail."""
        return self.faults.get(self.subject, {})

    @property
    def known_faults(self) -> dict[str, Faults]:
        """`faults`, with the subject's last ones if it has recovered."""
        return self.faults if self.of_source else {self.subject: self.findings} | self.faults

    @property
    def partitions(self) -> list[str]:
        return sorted({label for fault in self.findings.values() for label in fault.partitions})

    @property
    def since(self) -> datetime:
        """When the trouble began, which may be before the incident opened."""
        return min([self.opened_at, *(fault.since for fault in self.findings.values())])

    @property
    def acknowledgement(self) -> Action | None:
        """The one that stands. It ends when the incident gets worse, or comes back."""
        for action in reversed(self.timeline):
            if action.kind in ("acknowledged", "worsened", "reopened"):
                return action if action.kind == "acknowledged" else None
        return None

    def record(self, action: Action) -> bool:
        """False if it is on the timeline already, or someone else acknowledged first."""
        if action in self.timeline or (action.kind == "acknowledged" and self.acknowledgement):
            return False
        self.timeline.append(action)
        return True

    @property
    def active(self) -> bool:
        return bool(self.faults)

    @property
    def settling(self) -> bool:
        """It passes for now, but has been flapping and may be back."""
        return not self.faults and not self.closed_at

    @property
    def subject_passes(self) -> bool:
        """The subject is a table that passes again, whatever those downstream do."""
        return not self.of_source and self.subject not in self.faults

    @property
    def may_return(self) -> bool:
        """Its faults were not put aside for good, so their return would be flapping."""
        return set(self.caveats) <= {AGED_OUT}

    @property
    def recovered(self) -> bool:
        return bool(self.closed_at) and not self.caveats

    @property
    def affected(self) -> list[str]:
        """The tables that fail downstream of the subject."""
        return [] if self.of_source else sorted(self.faults.keys() - {self.subject})

    @property
    def tone(self) -> Tone:
        if self.closed_at:
            return "recovered" if self.recovered else "closed"
        return cast(Tone, self.severity.value)

    @property
    def look_at(self) -> LookAt | None:
        """The subject's worst fault, unless it has only checks that could not run."""
        found = [fault for fault in self.own_faults.values() if fault.status is not Status.ERROR]
        if not found:
            return None
        fault = min(found, key=lambda each: each.status.rank)
        symptom = fault.symptoms[0] if fault.symptoms else None
        return LookAt(self.subject, fault.check, fault.partitions, symptom)
