"""Tells a table's watchers of a diff's verdict, in the channels where its alerts go."""

from datetime import datetime

from tablewatch.checks.results import Status
from tablewatch.checks.table import Table
from tablewatch.checks.wording import listing
from tablewatch.monitor.alerts.direct import send_now
from tablewatch.monitor.alerts.messages import PREVIEW, Alert
from tablewatch.monitor.alerts.settings import AlertSettings
from tablewatch.monitor.commands.diff.difference import Difference
from tablewatch.monitor.model.errors import UserError

_MOST_LISTED = 20


class Notice:
    """A diff's alert. It is made first, so that nobody pays for a verdict with nowhere to go."""

    def __init__(self, settings: AlertSettings, table: Table) -> None:
        chats = {name for name, each in settings.all_receivers.items() if each.chat} - {PREVIEW}
        if not chats:
            raise UserError('--notify needs "alerts.slack" in the configuration')
        self._settings, self._table = settings, table
        self._channels = [to for to in settings.route(table, Status.FAIL) if to.receiver in chats]
        if not self._channels:
            raise UserError(f"--notify: {table.name} goes to no channel: add a route for it")

    def post(self, difference: Difference, now: datetime) -> list[str]:
        """Returns what could not be sent, and why."""
        failures = send_now(self._settings, self._channels, self._alert(difference), now)
        return [f"not sent to {to.channel or to}: {why}" for to, why in failures.items() if why]

    def _alert(self, difference: Difference) -> Alert:
        total, lines = difference.total, [difference.verdict]
        lines += difference.schema_changes[:_MOST_LISTED]
        differing = [label for label, tally in difference.partitions.items() if tally.differs]
        facts = [("Rows in A", f"{total.rows_a:,}"), ("Rows in B", f"{total.rows_b:,}")]
        if differing:
            facts.append(("Partitions that differ", listing(differing)))
        return Alert(
            "recovered" if difference.same else "fail",
            f"{difference.b} {'matches' if difference.same else 'differs from'} {difference.a}",
            tuple(lines),
            tuple(facts),
            self._table.owners[:_MOST_LISTED],
        )
