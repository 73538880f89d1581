"""The `alerts` setting."""

import socket
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, PositiveInt, model_validator

from tablewatch.checks import names
from tablewatch.checks.fields import (
    CommaListed,
    CronLine,
    Duration,
    HostPort,
    Keyword,
    Model,
    OneOrMany,
    Text,
    Texts,
    Zone,
)
from tablewatch.checks.results import Status
from tablewatch.checks.table import Table
from tablewatch.checks.wording import suggestion
from tablewatch.monitor.alerts.messages import PREVIEW, TRIAGE, Destination
from tablewatch.monitor.alerts.receivers.alertmanager import Alertmanager
from tablewatch.monitor.alerts.receivers.receiver import Preview, Receiver, Url
from tablewatch.monitor.alerts.receivers.registry import RECEIVERS
from tablewatch.monitor.alerts.receivers.slack import Slack

_Globs = Annotated[tuple[Text, ...], OneOrMany]
_DIGEST_LATEST = timedelta(hours=1)


class Route(Model):
    """Where the tables that meet every condition given are sent. A list means any of its items."""

    table: _Globs = ()
    tier: Annotated[tuple[int, ...], OneOrMany] = ()
    owner: _Globs = ()
    tag: _Globs = ()
    severity: Annotated[
        tuple[Annotated[Literal["fail", "warn", "error"], Keyword], ...], CommaListed
    ] = ()
    channel: Texts = ()
    receiver: Texts = ()
    go_on: bool = Field(False, alias="continue")
    escalate_after: Duration | None = None
    """Holds the route back until an incident has gone unacknowledged for so long."""

    @model_validator(mode="after")
    def _leads_somewhere(self) -> Self:
        if not self.model_fields_set & {"channel", "receiver"}:
            raise ValueError('set "channel" or "receiver"')
        return self

    def matches(self, table: Table, severity: Status) -> bool:
        return (
            (not self.tier or table.tier in self.tier)
            and (not self.severity or severity in self.severity)
            and (not self.table or any(table.matches(glob) for glob in self.table))
            and _any_match(table.owners, self.owner)
            and _any_match(table.tags, self.tag)
        )


def _any_match(values: tuple[str, ...], globs: tuple[str, ...]) -> bool:
    return not globs or any(names.fits(value, glob) for value in values for glob in globs)


class Digest(Model):
    """When each channel gets a list of its open incidents."""

    cron: CronLine
    timezone: Zone = ZoneInfo("UTC")
    weekly_summary: bool = False

    def due(self, now: datetime) -> datetime | None:
        """The time of the latest digest, unless it is too late to send that."""
        at = self.cron.until(now, self.timezone)
        return at if now - at <= _DIGEST_LATEST else None


class AlertSettings(Model):
    """When alerts are sent, and where."""

    group_wait: Duration = timedelta(seconds=30)
    group_over: PositiveInt = 7
    error_tries: PositiveInt = 3
    flap_window: Duration = timedelta(hours=2)
    reload_time: Duration = timedelta(hours=1)
    remind_every: Duration = timedelta(hours=4)
    digest: Digest | None = None
    status_url: Url | None = None
    routes: tuple[Route, ...] = ()
    slack: Slack | None = None
    alertmanager: Alertmanager | None = None
    receivers: dict[Text, Annotated[Receiver, RECEIVERS]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _reaches_every_destination(self) -> Self:
        for name in self.receivers:
            if name == PREVIEW or (name in ("slack", "alertmanager") and getattr(self, name)):
                raise ValueError(f'the name "{name}" is taken: give the receiver another')
        routed = [name for name, each in self.all_receivers.items() if each.routed]
        routed.remove(PREVIEW)
        for name in (name for route in self.routes for name in route.receiver):
            if name in self.all_receivers and name not in routed:
                raise ValueError(f'"{name}" hears of every incident: take it out of the route')
            if name not in routed:
                hint = suggestion(name, routed) or ': add it to "receivers"'
                raise ValueError(f'a route names the unknown receiver "{name}"{hint}')
        for name, channel in sorted(self.destinations):
            if not self.all_receivers[name].reaches(channel):
                raise ValueError(
                    f'a route names "{channel}": add its URL to "{name}.webhooks", or use a token'
                )
        return self

    def served_at(self, listen: HostPort) -> Self:
        """These settings, with links to where the daemon listens unless `status_url` is set."""
        if listen.host in ("0.0.0.0", "::"):
            listen = listen._replace(host=socket.gethostname())
        return self.model_copy(update={"status_url": self.status_url or f"http://{listen}"})

    @cached_property
    def all_receivers(self) -> dict[str, Receiver]:
        named = {"slack": self.slack, "alertmanager": self.alertmanager, **self.receivers}
        return {name: each for name, each in named.items() if each} | {PREVIEW: Preview()}

    @cached_property
    def triage(self) -> list[Destination]:
        """Where a table goes that no route stops. Without Slack, the receivers that none names."""
        if self.slack:
            return self._channels_of(["slack"])
        spare = [
            name
            for name, each in self.receivers.items()
            if each.routed and not any(name in route.receiver for route in self.routes)
        ]
        return self._channels_of(spare) or [Destination(PREVIEW, TRIAGE)]

    @cached_property
    def unrouted(self) -> list[Destination]:
        """What hears of every incident."""
        return self._channels_of([n for n, each in self.all_receivers.items() if not each.routed])

    @cached_property
    def destinations(self) -> set[Destination]:
        routed = (each for route in self.routes for each in self._targets(route))
        return {*self.triage, *self.unrouted, *routed}

    def is_chat(self, destination: Destination) -> bool:
        receiver = self.all_receivers.get(destination.receiver)
        return receiver is not None and receiver.chat

    def route(self, table: Table, severity: Status) -> list[Destination]:
        """What hears of a table."""
        found: list[Destination] = []
        for route in self.routes:
            if route.escalate_after is None and route.matches(table, severity):
                found += self._targets(route)
                if not route.go_on:
                    break
        else:
            found += self.triage
        return [to for to in dict.fromkeys(found) if not self._is_kept_out_of_triage(table, to)]

    def escalations(self, table: Table, severity: Status) -> list[tuple[Destination, timedelta]]:
        """What also hears of a table if nobody acknowledges, and after how long."""
        return [
            (destination, route.escalate_after)
            for route in self.routes
            if route.escalate_after is not None and route.matches(table, severity)
            for destination in self._targets(route)
            if not self._is_kept_out_of_triage(table, destination)
        ]

    def _is_kept_out_of_triage(self, table: Table, destination: Destination) -> bool:
        return table.no_triage and _bare(destination) in map(_bare, self.triage)

    def _targets(self, route: Route) -> list[Destination]:
        """A route's channels are in the chats that it names, or else in `slack`."""
        if not route.channel:
            return self._channels_of(route.receiver)
        chats = [name for name in route.receiver if self.all_receivers[name].named_channels]
        others = [name for name in route.receiver if name not in chats]
        chats = chats or ["slack" if "slack" in self.all_receivers else PREVIEW]
        channels = [Destination(name, channel) for name in chats for channel in route.channel]
        return channels + self._channels_of(others)

    def _channels_of(self, receivers: Sequence[str]) -> list[Destination]:
        return [
            Destination(n, channel) for n in receivers for channel in self.all_receivers[n].channels
        ]


def _bare(destination: Destination) -> Destination:
    """Slack takes a channel's name with or without its #."""
    return destination._replace(channel=destination.channel.lstrip("#"))
