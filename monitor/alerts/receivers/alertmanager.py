"""Prometheus's Alertmanager, which does its own routing and grouping."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import Field

from tablewatch.checks.fields import OneOrMany
from tablewatch.checks.wording import iso
from tablewatch.monitor.alerts.messages import Alert, Message, Receipt
from tablewatch.monitor.alerts.receivers.posting import encode, post
from tablewatch.monitor.alerts.receivers.receiver import Receiver, SecretUrl

_LEASE = timedelta(hours=1)
"""Alertmanager resolves an alert that is not sent again in this time. A restart fits inside it."""
_TEST_LEASE = timedelta(minutes=5)


class Alertmanager(Receiver):
    """A cluster of Alertmanagers. Each replica is a channel, by a name that holds no password."""

    type: Literal["alertmanager"] = "alertmanager"
    urls: Annotated[tuple[SecretUrl, ...], Field(min_length=1), OneOrMany]
    """Every replica's. A URL may hold a user and a password."""

    routed = False

    @property
    def channels(self) -> list[str]:
        return [f"replica {number + 1}" for number in range(len(self.urls))]

    def send(self, message: Message, first: Receipt | None, now: datetime, timeout: float) -> None:
        url = self.urls[self.channels.index(message.channel)].get_secret_value()
        endpoint = url.rstrip("/").removesuffix("/api/v2/alerts") + "/api/v2/alerts"
        body = [{"endsAt": iso(now + _LEASE)} | alert for alert in message.alerts]
        if message.alert:  # only a test comes as words
            body = [
                firing(message.alert, "TablewatchTest", now) | {"endsAt": iso(now + _TEST_LEASE)}
            ]
        post(endpoint, encode(body), timeout)


def firing(alert: Alert, name: str, since: datetime, checks: str = "") -> dict[str, Any]:
    """An alert in the form that Alertmanager takes."""
    links = dict(alert.links)
    annotations = {
        "summary": alert.title,
        "description": "\n".join(alert.lines),
        "checks": checks,
        "partitions": dict(alert.facts).get("Partitions"),
        "runbook_url": links.get("Runbook"),
    }
    return {
        "labels": {"alertname": name, **dict(alert.labels)},
        "annotations": {key: value for key, value in annotations.items() if value},
        "startsAt": iso(since),
        "generatorURL": links.get("Status page", ""),
    }
