"""The summary of the last seven days, which comes with each week's first digest."""

from datetime import UTC, datetime, timedelta

from tablewatch.monitor.alerts.ledger import Ledger
from tablewatch.monitor.alerts.lineage import Lineage
from tablewatch.monitor.alerts.messages import Alert
from tablewatch.monitor.alerts.settings import AlertSettings
from tablewatch.monitor.alerts.writer import Writer
from tablewatch.monitor.reliability.report import report
from tablewatch.monitor.reliability.wording import highlights


class WeeklySummary:
    """The sender of the summary, to the triage channel. It goes even if no incident is open."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._settings = ledger, AlertSettings()
        self._next_digest: datetime | None = None

    def configure(self, settings: AlertSettings) -> None:
        self._settings, self._next_digest = settings, None

    def send_if_due(self, now: datetime) -> None:
        digest, marks = self._settings.digest, self._ledger.marks
        if not (digest and digest.weekly_summary) or now < (self._next_digest or now):
            return
        if at := digest.due(now):
            week = f"{at.astimezone(digest.timezone):%G-W%V}"
            if week != marks.summary:
                self._send(self._alert(now), now)
                marks.summary = week
        self._next_digest = digest.cron.after(now, digest.timezone)

    def _alert(self, now: datetime) -> Alert:
        today = now.astimezone(UTC).date()
        since, until = today - timedelta(7), today - timedelta(1)
        return Alert(
            "note",
            f"Reliability from {since} to {until}",
            tuple(highlights(report(self._ledger.store, now, since, until))),
            links=Writer(self._settings, Lineage({})).link(
                f"reliability?since={since}&until={until}"
            ),
        )

    def _send(self, alert: Alert, now: datetime) -> None:
        for to in filter(self._settings.is_chat, self._settings.triage):
            thread = self._ledger.new_thread(to, now)
            self._ledger.enqueue(to, "first", now, thread=thread.id, alert=alert)
