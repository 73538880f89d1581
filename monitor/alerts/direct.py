"""Sends an alert from a command, which has no outbox and cannot wait for long."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from time import monotonic, sleep

from tablewatch.monitor.alerts.messages import Alert, Destination, Message
from tablewatch.monitor.alerts.receivers.failures import Refused, Undelivered
from tablewatch.monitor.alerts.receivers.receiver import TIMEOUT
from tablewatch.monitor.alerts.settings import AlertSettings

_TRIES = 3


def send_now(
    settings: AlertSettings, to: Sequence[Destination], alert: Alert, now: datetime
) -> dict[Destination, Undelivered | None]:
    """Sends to all at once, and says why each that did not take it did not."""

    def send(destination: Destination) -> Undelivered | None:
        receiver = settings.all_receivers[destination.receiver]
        message = Message(0, *destination, "first", now, alert=alert)
        deadline, failures = monotonic() + TIMEOUT, 0
        while True:
            try:
                receiver.send(message, None, now, TIMEOUT)
                return None
            except Undelivered as failure:
                pause = failure.pause(failures).total_seconds()
                failures += 1
                too_late = monotonic() + pause > deadline
                if isinstance(failure, Refused) or failures == _TRIES or too_late:
                    return failure
            sleep(pause)

    with ThreadPoolExecutor() as pool:
        return dict(zip(to, pool.map(send, to), strict=True))
