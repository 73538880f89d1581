"""The stages that a change passes before it is sent: mute, de-duplicate and throttle."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum, auto
from functools import cached_property
from typing import NamedTuple

from tablewatch.monitor.alerts.audience import Audience
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.messages import AnnouncedState, Thread
from tablewatch.monitor.alerts.news import News, news_below, own_news, remember, state_of

STORM = timedelta(minutes=10)
"""How far back a channel's first messages count towards `group_over`."""
_STORM_GAPS = [timedelta(minutes=minutes) for minutes in (1, 2, 4)]
_GROUP_GAP = timedelta(minutes=1)
_DOWNSTREAM_GAP = timedelta(minutes=10)
"""Dependants that fail one after another share a reply."""


class Reason(StrEnum):
    """Why a message is sent, or why none is."""

    OPENED = auto()
    NEWS = auto()
    CHANGED = auto()
    ENDED = auto()
    REMINDER = auto()
    DIGEST = auto()
    ACTION = auto()

    SILENCED = auto()
    SETTLING = auto()
    UNCHANGED = auto()
    STORM = auto()
    GROUP_SPOKE_LATELY = auto()
    DOWNSTREAM_TOLD_LATELY = auto()


class Hold(NamedTuple):
    """A decision to say nothing: until a set time, or else until the incident changes."""

    reason: Reason
    until: datetime | None = None


@dataclass
class Update:
    """An incident as it is now, beside what one thread has said of it."""

    incident: Incident
    thread: Thread
    audience: Audience
    in_open_group: bool
    now: datetime

    @property
    def before(self) -> AnnouncedState:
        return self.thread.announced[self.incident.id]

    @cached_property
    def audible(self) -> Incident:
        return self.audience.audible(self.incident)

    @cached_property
    def after(self) -> AnnouncedState:
        after = state_of(self.audible, self._routed)
        remember(self.before, after, self.now, self.now - self.audience.settings.flap_window)
        return after

    @cached_property
    def own_news(self) -> list[News]:
        return [] if self.after.closed else own_news(self.audible, self.before, self.now)

    @cached_property
    def news_below(self) -> list[News]:
        return news_below(self.audible, self.before, self._routed, self.audience.lineage, self.now)

    @cached_property
    def _routed(self) -> set[str]:
        return self.audience.tables_by_destination(self.incident).get(
            self.thread.destination, set()
        )


def mute(update: Update) -> Hold | None:
    if update.audience.muted(update.incident):
        return Hold(Reason.SILENCED)
    return Hold(Reason.SETTLING) if update.incident.settling else None


def deduplicate(update: Update) -> Hold | None:
    same = update.after.state == update.before.state
    return Hold(Reason.UNCHANGED) if same and not update.before.silenced else None


def throttle(update: Update) -> Hold | None:
    thread = update.thread
    if update.in_open_group and update.now < (until := thread.spoke_at + _GROUP_GAP):
        return Hold(Reason.GROUP_SPOKE_LATELY, until)
    if update.news_below and not update.own_news:
        loud = any(each.loud for each in update.news_below)
        last = thread.reminded_at if loud else thread.replied_at or thread.reminded_at
        if update.now < (until := last + _DOWNSTREAM_GAP):
            return Hold(Reason.DOWNSTREAM_TOLD_LATELY, until)
    return None


STAGES = (mute, deduplicate, throttle)


def throttle_storm(opened: Sequence[datetime], group_over: int, now: datetime) -> Hold | None:
    """Past `group_over`, a channel's first messages come further and further apart."""
    if (excess := len(opened) - group_over) < 0:
        return None
    until = opened[-1] + _STORM_GAPS[min(excess, len(_STORM_GAPS) - 1)]
    return Hold(Reason.STORM, until) if now < until else None
