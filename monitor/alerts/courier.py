"""Delivers the outbox: in order within a channel, and again until it arrives."""

import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple

from tablewatch.monitor.alerts.ledger import Ledger
from tablewatch.monitor.alerts.messages import PREVIEW, Destination, LookAt, Message
from tablewatch.monitor.alerts.receivers.failures import Refused, Throttled, Undelivered
from tablewatch.monitor.alerts.receivers.receiver import TIMEOUT
from tablewatch.monitor.alerts.settings import AlertSettings
from tablewatch.monitor.model.errors import UserError, bug_report

log = logging.getLogger(__name__)
Query = Callable[[LookAt], str | None]
_LONG_AGO = datetime.min.replace(tzinfo=UTC)
_LONGEST_TIMEOUT = 600
_TIMEOUT_FACTOR = 4
"""A try waits this many times as long as the last one took. A slow service may have taken the
message, and would get a copy for each try that gave up too soon."""


class _LaneKey(NamedTuple):
    destination: Destination
    edits: bool
    """Edits have a lane of their own, since they have their own limit and are never urgent."""


@dataclass
class _Lane:
    """A queue's worker, and how its last tries went. A lane that is stuck holds up no other."""

    worker: threading.Thread | None = None
    sending: Message | None = None
    not_before: datetime = _LONG_AGO
    timeout: float = TIMEOUT
    failures: int = 0
    refusal: str | None = None


class Courier:
    """The workers that empty the outbox. Call it with `lock` held, except to `drain`."""

    def __init__(self, ledger: Ledger, lock: threading.Lock, query: Query) -> None:
        self._ledger, self._lock, self._query = ledger, lock, query
        self.tally: Counter[tuple[str, str]] = Counter()
        """The tries so far, by receiver and outcome."""
        self._settings = AlertSettings()
        self._lanes: dict[_LaneKey, _Lane] = defaultdict(_Lane)
        self._throttled: dict[tuple[str, bool], datetime] = {}
        """Until when all of a receiver's posts, or all of its edits, must wait."""
        self._now = _LONG_AGO

    def configure(self, settings: AlertSettings) -> None:
        """New settings try at once what the old ones could not send."""
        if settings != self._settings:
            self._settings = settings
            for lane in self._lanes.values():
                lane.not_before, lane.failures, lane.refusal = _LONG_AGO, 0, None

    def dispatch(self, now: datetime) -> None:
        """Starts a worker for each lane that has something to send and may send it."""
        self._now = now
        for key, messages in self._waiting().items():
            lane = self._lanes[key]
            if self._may_send(key) and not (lane.worker and lane.worker.is_alive()):
                lane.worker = threading.Thread(
                    target=self._work, args=[key, messages], name="deliver alerts", daemon=True
                )
                lane.worker.start()

    def drain(self, seconds: float) -> None:
        """Waits for the workers, for at most that long."""
        deadline = time.monotonic() + seconds
        # Whoever holds the lock may be waiting for the store, and a stop must not.
        for lane in list(self._lanes.values()):
            if lane.worker and lane.worker.is_alive():
                lane.worker.join(max(deadline - time.monotonic(), 0))

    def refusals(self) -> dict[str, str]:
        """Why each receiver that refuses does."""
        reasons = defaultdict(list)
        for key in self._waiting():
            if refusal := self._lanes[key].refusal:
                receiver, channel = key.destination
                reasons[receiver].append(f"{channel}: {refusal}" if channel else refusal)
        return {receiver: "; ".join(dict.fromkeys(each)) for receiver, each in reasons.items()}

    def _waiting(self) -> dict[_LaneKey, list[Message]]:
        """An edit waits for what its thread has yet to post."""
        lanes, posting = defaultdict(list), set()
        for message in self._ledger.queue.values():
            if message.kind != "edit":
                posting.add(message.thread)
            elif message.thread in posting:
                continue
            lanes[_LaneKey(message.destination, message.kind == "edit")].append(message)
        return lanes

    def _may_send(self, key: _LaneKey) -> bool:
        throttled = self._throttled.get((key.destination.receiver, key.edits), _LONG_AGO)
        return self._now >= max(self._lanes[key].not_before, throttled)

    def _work(self, key: _LaneKey, messages: list[Message]) -> None:
        lane = self._lanes[key]
        for message in messages:
            with self._lock:
                if message.id not in self._ledger.queue:  # a newer edit has replaced it
                    continue
                # A reload may move a message to another lane, even while it is on its way.
                taken = any(other.sending is message for other in self._lanes.values())
                if taken or message.destination != key.destination or not self._may_send(key):
                    return
                lane.sending = message
            try:
                self._deliver(lane, message)
            except Exception as error:
                with self._lock:
                    self._retry_later(key, error)
                return
            finally:
                lane.sending = None

    def _deliver(self, lane: _Lane, message: Message) -> None:
        settings, destination = self._settings, message.destination
        try:
            shown = self._send(lane, message, settings)
        except Refused:
            if destination in settings.destinations or settings is not self._settings:
                raise
            log.warning("dropped an alert for %s, which is no longer configured", destination)
            shown = False
        with self._lock:
            lane.failures, lane.refusal = 0, None
            if shown and message.id in self._ledger.queue:
                del self._ledger.queue[message.id]
                message.sent_at = self._now
                self._ledger.keep(message)
            else:
                self._ledger.drop(Message, message.id)
            self._ledger.save()

    def _send(self, lane: _Lane, message: Message, settings: AlertSettings) -> bool:
        """Returns whether the status page is to show it. No outside call is made under the lock."""
        receiver = settings.all_receivers.get(message.receiver)
        if receiver is None or not receiver.reaches(message.channel):
            raise Refused("it is not configured")
        thread = self._ledger.threads[message.thread] if message.thread else None
        first = thread.receipt if thread else None
        if not receiver.wants(message, first):
            return False
        if (alert := message.alert) and alert.look_at:
            message.alert = replace(alert, look_at=None, query=self._query(alert.look_at))
        if message.receiver == PREVIEW:
            return True
        with self._ledger.store.write():
            pass  # raises if another replica has taken over, and so may be sending this too
        began = time.monotonic()
        try:
            receipt = receiver.send(message, first, self._now, lane.timeout)
        finally:
            patience = (time.monotonic() - began) * _TIMEOUT_FACTOR
            lane.timeout = min(max(patience, TIMEOUT), _LONGEST_TIMEOUT)
        with self._lock:
            self.tally[message.receiver, "sent"] += 1
            lane.not_before = self._now + receiver.pace
            if thread and message.kind == "first":
                thread.receipt = receipt
                self._ledger.keep(thread)
        return thread is not None

    def _retry_later(self, key: _LaneKey, error: Exception) -> None:
        """The wait counts from the latest tick, and so from the answer."""
        lane, to = self._lanes[key], key.destination
        if isinstance(error, Undelivered):
            failure = error
        else:
            failure = Undelivered(str(error) if isinstance(error, UserError) else bug_report(error))
        refused = isinstance(failure, Refused)
        self.tally[to.receiver, "refused" if refused else "retried"] += 1
        if refused and lane.refusal != str(failure):
            lane.refusal = str(failure)
            log.error("%s refuses alerts, which are kept until it takes them: %s", to, failure)
        elif not lane.failures:
            log.warning("could not deliver to %s, and will try again: %s", to, failure)
        resume = self._now + failure.pause(lane.failures)
        lane.failures += 1
        if isinstance(failure, Throttled) and failure.shared:
            self._throttled[to.receiver, key.edits] = resume
        lane.not_before = resume
