"""The messages that come on a schedule: the list of open incidents, and the weekly summary."""

from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from tablewatch.checks.wording import count, duration
from tablewatch.monitor.alerts.audience import Audience
from tablewatch.monitor.alerts.ledger import Ledger
from tablewatch.monitor.alerts.messages import Alert, Destination
from tablewatch.monitor.alerts.news import state_of
from tablewatch.monitor.alerts.speaker import Speaker
from tablewatch.monitor.alerts.stages import Reason
from tablewatch.monitor.alerts.writer import Writer
from tablewatch.monitor.reliability.report import report
from tablewatch.monitor.reliability.wording import highlights


class Digests:
    """The sender of the digests that `alerts.digest` asks for."""

    def __init__(
        self, ledger: Ledger, audience: Audience, writer: Writer, speaker: Speaker
    ) -> None:
        self._ledger, self._audience = ledger, audience
        self._writer, self._speaker = writer, speaker
        self._settings = audience.settings
        self._next: datetime | None = None

    def send_if_due(self, now: datetime) -> None:
        digest, marks = self._settings.digest, self._ledger.marks
        if digest is None or now < (self._next or now):
            return
        if at := digest.due(now):
            if marks.digest is None or marks.digest < at:
                self._list_open_incidents(at, now)
                marks.digest = at
            week = f"{at.astimezone(digest.timezone):%G-W%V}"
            if digest.weekly_summary and week != marks.summary:
                self._sum_up_the_week(now)
                marks.summary = week
        self._next = digest.cron.after(now, digest.timezone)

    def _list_open_incidents(self, at: datetime, now: datetime) -> None:
        """Each chat gets those that are routed to it, and nothing if there are none."""
        audience, by_chat = self._audience, defaultdict(list)
        audience.load_silences(self._ledger.store, now)
        for incident in sorted(self._ledger.open.values(), key=audience.urgency):
            if incident.opened_at <= at:
                state = state_of(audience.audible(incident))
                state.summary += f", for {duration(now - incident.since)}"
                if taken := incident.acknowledgement:
                    state.summary += f", acknowledged by {taken.author}"
                for to in filter(self._settings.is_chat, audience.destinations(incident)):
                    by_chat[to].append(state)
        for to, states in by_chat.items():
            alert = self._writer.list_of(f"Digest: {count(len(states), 'open incident')}", states)
            self._send(to, replace(alert, tone="note"), now)

    def _sum_up_the_week(self, now: datetime) -> None:
        today = now.astimezone(UTC).date()
        since, until = today - timedelta(7), today - timedelta(1)
        alert = Alert(
            "note",
            f"Reliability from {since} to {until}",
            tuple(highlights(report(self._ledger.store, now, since, until))),
            links=self._writer.link(f"reliability?since={since}&until={until}"),
        )
        for to in filter(self._settings.is_chat, self._settings.triage):
            self._send(to, alert, now)

    def _send(self, to: Destination, alert: Alert, now: datetime) -> None:
        self._speaker.send(self._ledger.new_thread(to, now), Reason.DIGEST, alert, now)
