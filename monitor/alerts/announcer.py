"""Decides who hears of an incident and when, and puts the messages in the outbox.

A change passes the `stages`, is sent to the outbox, and is recorded in its thread.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from math import ceil

from tablewatch.checks.wording import count, duration, listing
from tablewatch.monitor.alerts import stages
from tablewatch.monitor.alerts.audience import Audience
from tablewatch.monitor.alerts.digests import Digests
from tablewatch.monitor.alerts.escalator import Escalator
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.ledger import Ledger
from tablewatch.monitor.alerts.lineage import Lineage
from tablewatch.monitor.alerts.messages import ENDED, Alert, Destination, Message, Thread
from tablewatch.monitor.alerts.mirror import Mirror
from tablewatch.monitor.alerts.news import state_of
from tablewatch.monitor.alerts.settings import AlertSettings
from tablewatch.monitor.alerts.speaker import Speaker
from tablewatch.monitor.alerts.stages import Hold, Reason, Update
from tablewatch.monitor.alerts.timeline import Action
from tablewatch.monitor.alerts.worsening import worsening
from tablewatch.monitor.alerts.writer import ROOM, Writer

log = logging.getLogger(__name__)
_SILENCE_POLL = timedelta(seconds=3)
"""How often a silenced incident is looked at, since any process may end its silence."""
_MOST_GROUPS = 5


class Announcer:
    """The part that turns incidents into messages, under one set of settings."""

    def __init__(self, ledger: Ledger, settings: AlertSettings, lineage: Lineage) -> None:
        self._ledger, self._settings, self._lineage = ledger, settings, lineage
        self._writer = Writer(settings, lineage)
        self._audience = Audience(settings, lineage)
        self._mirror = Mirror(ledger, self._writer, settings.unrouted)
        self._speaker = Speaker(ledger, self._writer, self._audience)
        self._escalator = Escalator(ledger, self._audience)
        self.digests = Digests(ledger, self._audience, self._writer, self._speaker)

    def announce(self, now: datetime) -> None:
        """Tells of the incidents that are due."""
        ledger, audience = self._ledger, self._audience
        self._escalator.wake(now)
        if ledger.next_due is None or now < ledger.next_due:
            return
        audience.load_silences(ledger.store, now)
        due = [each for each in ledger.pending.values() if each.due and each.due <= now]
        for incident in due:
            self._follow_up(incident, now)
        unheard = defaultdict(list)
        for incident in ledger.pending.values():
            for destination in audience.destinations(incident) - self._heard(incident):
                unheard[destination].append(incident)
        for incident in due:
            incident.due = None
            del ledger.pending[incident.id]
        for thread in self._threads(due):
            self._update(thread, now)
        for destination, incidents in sorted(unheard.items()):
            self._open_threads(destination, incidents, set(due), now)
        self._mirror.update((each for each in due if not audience.muted(each)), now)
        for incident in due:
            if incident.closed_at:
                ledger.keep(incident)
            elif audience.partly_silenced(incident):
                ledger.review(incident, now + _SILENCE_POLL)
        ledger.next_due = min((i.due for i in ledger.pending.values() if i.due), default=None)

    def record(self, actions: Mapping[Incident, Action], now: datetime) -> None:
        """Tells of what someone did, and sees whether an incident is worse already."""
        self._audience.load_silences(self._ledger.store, now)
        self._speaker.record(actions, now)
        for incident in actions:
            if not incident.closed_at:
                self._ledger.review(incident, incident.due or now)

    def sweep(self, now: datetime) -> None:
        """Notices new silences, sends reminders, and renews the alerts in Alertmanager."""
        ledger = self._ledger
        self._audience.load_silences(ledger.store, now)
        for incident in ledger.open.values():
            if self._audience.muted(incident):
                ledger.review(incident, now)
        for thread in self._threads(ledger.open.values()):
            self._remind(thread, now)
        self._mirror.resend(now)

    def readdress(self) -> None:
        """Moves threads that never arrived off channels that the settings no longer name."""
        ledger = self._ledger
        for first in [m for m in ledger.queue.values() if m.kind == "first"]:
            if first.destination in self._settings.destinations or not first.thread:
                continue
            thread, unheard = ledger.threads[first.thread], set()
            for incident in filter(None, map(ledger.incidents.get, thread.announced)):
                for table in self._lineage.tables_of(incident).values():
                    route = self._settings.route(table, incident.severity)
                    unheard |= set(route) - self._heard(incident)
            if channels := [each.channel for each in unheard if each.receiver == thread.receiver]:
                entries: list[Thread | Message] = [thread]
                entries += (m for m in ledger.queue.values() if m.thread == thread.id)
                for entry in entries:
                    entry.channel = min(channels)
                    ledger.keep(entry)

    def _follow_up(self, incident: Incident, now: datetime) -> None:
        """Ends the acknowledgement of an incident that got worse. Escalates one that has none."""
        audience = self._audience
        if not audience.muted(incident) and (how := worsening(audience.audible(incident))):
            self._speaker.record({incident: Action("worsened", now, text=how)}, now)
            incident.waiting_since = None
        if added := self._escalator.escalate(incident, now):
            text = f"Nobody has acknowledged it, so it goes to {listing(list(map(str, added)))}."
            self._speaker.record({incident: Action("escalated", now, text=text)}, now)

    def _open_threads(
        self, to: Destination, incidents: list[Incident], due: set[Incident], now: datetime
    ) -> None:
        """Each gets a thread while they are few. In a storm they share, with those not yet due."""
        incidents.sort(key=self._audience.urgency)
        if not (ready := [each for each in incidents if each in due]):
            return
        groups = [[each] for each in ready]
        if self._settings.is_chat(to):
            opened, most = self._ledger.opened.setdefault(to, []), self._settings.group_over
            opened[:] = [at for at in opened if now - at < stages.STORM]
            if hold := stages.throttle_storm(opened, most, now):
                for incident in ready:
                    self._hold(incident, to, hold)
                return
            if len(incidents) > max(most - len(opened), 1):
                groups = _groups(incidents)
            opened += [now] * len(groups)
        for group in groups:
            thread = self._ledger.new_thread(to, now)
            for incident in group:
                routed = self._audience.tables_by_destination(incident)[to]
                thread.announced[incident.id] = state_of(self._audience.audible(incident), routed)
                incident.threads.append(thread.id)
                self._ledger.keep(incident)
            self._speaker.send(thread, Reason.OPENED, self._speaker.first(thread), now)
            if len(group) == 1:
                self._speaker.retell(thread, group[0], now)

    def _update(self, thread: Thread, now: datetime) -> None:
        incidents = list(filter(None, map(self._ledger.incidents.get, thread.announced)))
        # A group may turn out to be one incident.
        merged = {each for each in incidents if each.merged_into in thread.announced}
        for incident in merged:
            del thread.announced[incident.id]
        in_open_group = len(thread.announced) > 1 and bool(self._speaker.still_open(thread))
        changes = [
            Update(incident, thread, self._audience, in_open_group, now)
            for incident in incidents
            if incident not in merged
        ]
        updates = list(filter(self._passes_stages, changes))
        replies = [reply for update in updates if (reply := self._reply(update))]
        for update in updates:
            thread.announced[update.incident.id] = update.after
        if len(replies) > 1:
            alert = self._writer.updates([thread.announced[each.incident or 0] for each in replies])
            replies = [replace(alert, loud=any(each.loud for each in replies))]
        for reply in replies:
            reason = Reason.ENDED if reply.tone in ENDED else Reason.NEWS
            self._speaker.send(thread, reason, reply, now)
        if updates or merged:
            self._speaker.edit(thread, now)

    def _passes_stages(self, update: Update) -> bool:
        for stage in stages.STAGES:
            if hold := stage(update):
                self._hold(update.incident, update.thread.destination, hold)
                if hold.reason is Reason.SILENCED and not update.before.silenced:
                    update.before.silenced = True
                    self._ledger.keep(update.thread)
                return False
        return True

    def _reply(self, update: Update) -> Alert | None:
        incident = update.audible
        # In a chat, an incident that joined its cause is only edited to point there.
        quiet = incident.merged_into and self._settings.is_chat(update.thread.destination)
        if update.after.closed and not update.before.closed and not quiet:
            return self._writer.closing(incident)
        if found := update.own_news + update.news_below:
            loud = any(each.loud for each in found)
            return self._writer.update(incident, [each.sentence for each in found], loud)
        return None

    def _remind(self, thread: Thread, now: datetime) -> None:
        every = self._settings.remind_every
        if not every or now < thread.reminded_at + every:
            return
        urgent = [
            self._audience.audible(incident)
            for incident in self._speaker.still_open(thread)
            if self._audience.urgency(incident).tier == 1
            and not incident.acknowledgement
            and thread.destination in self._audience.destinations(incident)
        ]
        if len(urgent) == 1:
            age = duration(now - urgent[0].since)
            alert = self._writer.update(urgent[0], [f"Reminder: still open after {age}."], True)
        elif urgent:
            title = f"Reminder: {count(len(urgent), 'tier 1 incident')} still open"
            alert = self._writer.list_of(title, [state_of(each) for each in urgent], urgent)
        else:
            return
        self._speaker.send(thread, Reason.REMINDER, replace(alert, loud=True), now)

    def _hold(self, incident: Incident, to: Destination, hold: Hold) -> None:
        log.debug("incident %d is held back from %s: %s", incident.id, to, hold.reason)
        if hold.until:
            self._ledger.review(incident, hold.until)

    def _heard(self, incident: Incident) -> set[Destination]:
        return {thread.destination for thread in self._ledger.threads_of(incident)}

    def _threads(self, incidents: Iterable[Incident]) -> Iterable[Thread]:
        return dict.fromkeys(t for each in incidents for t in self._ledger.threads_of(each))


def _groups(incidents: list[Incident]) -> list[list[Incident]]:
    """As few groups as have room to name every incident, up to a limit."""
    length = sum(len(each.subject) + 1 for each in incidents)
    number = min(ceil(length / (ROOM * 0.9)), _MOST_GROUPS)
    size = ceil(len(incidents) / number)
    return [incidents[start : start + size] for start in range(0, len(incidents), size)]
