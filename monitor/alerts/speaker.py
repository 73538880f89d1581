"""Puts a thread's messages in the outbox, once it is decided that they are to be sent."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from tablewatch.monitor.alerts.audience import Audience
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.ledger import Ledger
from tablewatch.monitor.alerts.messages import Alert, Kind, Message, Thread
from tablewatch.monitor.alerts.stages import Reason
from tablewatch.monitor.alerts.timeline import Action
from tablewatch.monitor.alerts.writer import Writer

log = logging.getLogger(__name__)
_MOST_NOTES_RETOLD = 3
_KINDS: dict[Reason, Kind] = {
    Reason.OPENED: "first",
    Reason.DIGEST: "first",
    Reason.NEWS: "reply",
    Reason.REMINDER: "reply",
    Reason.ENDED: "reply",
    Reason.ACTION: "reply",
    Reason.CHANGED: "edit",
}


class Speaker:
    """The part that queues a thread's first message, its replies and its edits."""

    def __init__(self, ledger: Ledger, writer: Writer, audience: Audience) -> None:
        self._ledger, self._writer, self._audience = ledger, writer, audience

    def record(self, actions: Mapping[Incident, Action], now: datetime) -> None:
        """Puts one action on timelines, and tells their threads at once, silenced or not."""
        by_thread = defaultdict(list)
        for incident, action in actions.items():
            if incident.record(action):
                self._ledger.keep(incident)
                for thread in self._ledger.threads_of(incident):
                    by_thread[thread].append(incident)
        for thread, own in by_thread.items():
            action = actions[own[0]]
            self.send(thread, Reason.ACTION, self._writer.action(action, own), now)
            if action.kind == "worsened":  # reminders start again from here
                thread.reminded_at = now
            if action.kind in ("acknowledged", "worsened"):
                self.edit(thread, now)

    def retell(self, thread: Thread, incident: Incident, now: datetime) -> None:
        """Posts the acknowledgement and the latest notes from before the thread began."""
        notes = [each for each in incident.timeline if each.kind == "noted"]
        for action in filter(None, (incident.acknowledgement, *notes[-_MOST_NOTES_RETOLD:])):
            self.send(thread, Reason.ACTION, self._writer.action(action, [incident]), now)

    def edit(self, thread: Thread, now: datetime) -> None:
        if thread.edit:
            self._ledger.drop(Message, thread.edit)
        thread.edit = self.send(thread, Reason.CHANGED, self.first(thread), now).id

    def send(self, thread: Thread, reason: Reason, alert: Alert, now: datetime) -> Message:
        """Queues a message, and records in its thread that it was said."""
        log.debug("thread %d in %s gets a message: %s", thread.id, thread.destination, reason)
        kind = _KINDS[reason]
        thread.spoke_at = now
        if kind == "reply":
            thread.replied_at = now
        if alert.loud:
            thread.reminded_at = now
        self._ledger.keep(thread)
        return self._ledger.enqueue(thread.destination, kind, now, thread=thread.id, alert=alert)

    def first(self, thread: Thread) -> Alert:
        """The thread's first message, as it should read now."""
        if len(thread.announced) > 1:
            return self._writer.group(list(thread.announced.values()), self.still_open(thread))
        incident = self._ledger.incidents[next(iter(thread.announced))]
        return self._writer.incident(self._audience.audible(incident))

    def still_open(self, thread: Thread) -> Sequence[Incident]:
        return [self._ledger.open[id] for id in thread.announced if id in self._ledger.open]
