"""Alerts, the threads that they are posted in, and the outbox's messages that carry them."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from tablewatch.checks.symptoms import Symptom
from tablewatch.monitor.alerts.timeline import Action

PREVIEW = "preview"
"""The receiver that stands in for Slack where none is configured."""
TRIAGE = "#data-triage"
"""What the triage channel is called where nothing names it."""
Receipt = tuple[str, str]
"""A receiver's own ids for a message, by which it can be answered or edited."""
Kind = Literal["first", "reply", "edit", "alerts"]
Tone = Literal["fail", "warn", "error", "recovered", "closed", "note"]
ENDED = ("recovered", "closed")
"""The tones of an incident that is over."""


class Destination(NamedTuple):
    """A receiver's name, and one of its channels if it has any."""

    receiver: str
    channel: str

    def __str__(self) -> str:
        return f"{self.receiver} {self.channel}".rstrip()


class LookAt(NamedTuple):
    """The fault whose rows a query is to show."""

    table: str
    check: str
    partitions: tuple[str, ...]
    symptom: Symptom | None = None


@dataclass(frozen=True, slots=True)
class Alert:
    """What a message says, as plain text. Slack and the status page each escape and lay it out."""

    tone: Tone
    title: str
    lines: tuple[str, ...] = ()
    facts: tuple[tuple[str, str], ...] = ()
    owners: tuple[str, ...] = ()
    links: tuple[tuple[str, str], ...] = ()
    look_at: LookAt | None = None
    """What `query` is to be written for, on delivery."""
    query: str | None = None
    loud: bool = False
    """A reply that also shows in the channel."""
    incident: int | None = None
    """The id of the incident that it is about, if that is just one."""
    labels: tuple[tuple[str, str], ...] = ()
    """For programs: severity, table, source, tier, owners, tags and no_triage."""
    acknowledged_by: str | None = None
    action: Action | None = None
    """Set on a reply that tells only of an entry of the timeline."""


@dataclass(slots=True)
class AnnouncedState:
    """What a thread has said about an incident."""

    subject: str
    tone: Tone
    summary: str
    state: str
    """A digest of what the first message shows."""
    points: set[str]
    """The severity, and the checks and partitions at fault, downstream too."""
    lapsed: dict[str, datetime] = field(default_factory=dict)
    """Earlier points, and when each ended. One that soon returns is not news again."""
    silenced: bool = False

    @property
    def closed(self) -> bool:
        return self.tone in ENDED


@dataclass(eq=False, slots=True)
class _Addressed:
    id: int
    receiver: str
    channel: str

    @property
    def destination(self) -> Destination:
        return Destination(self.receiver, self.channel)


@dataclass(eq=False, slots=True)
class Thread(_Addressed):
    """A first message, with its replies and edits."""

    spoke_at: datetime
    reminded_at: datetime
    announced: Annotated[dict[int, AnnouncedState], Field(alias="told")] = field(
        default_factory=dict
    )
    """By incident. There are several in a group, and none in a digest."""
    receipt: Annotated[Receipt | None, Field(alias="address")] = None
    """The first message's, if the receiver gave one."""
    edit: int | None = None
    """The latest edit, which the next one replaces."""
    replied_at: datetime | None = None


@dataclass(eq=False, slots=True)
class Message(_Addressed):
    """An entry of the outbox."""

    kind: Kind
    queued_at: datetime
    thread: int | None = None
    alert: Alert | None = None
    alerts: list[dict[str, Any]] = field(default_factory=list)
    """In place of `alert`, for a receiver that is not routed."""
    sent_at: datetime | None = None
