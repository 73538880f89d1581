"""PagerDuty, through its Events API v2."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import SecretStr

from tablewatch.checks.fields import secret_like
from tablewatch.checks.wording import cut
from tablewatch.monitor.alerts.messages import ENDED, Alert, Message, Receipt
from tablewatch.monitor.alerts.receivers.failures import Refused
from tablewatch.monitor.alerts.receivers.keys import thread_key
from tablewatch.monitor.alerts.receivers.posting import encode, post
from tablewatch.monitor.alerts.receivers.receiver import Receiver, Url

_PATH = "/v2/enqueue"
_SEVERITIES = {"fail": "critical", "error": "error", "warn": "warning"}
_LONGEST_SUMMARY, _LONGEST_FIELD = 1_024, 255
_LONGEST_QUERY = 20_000
"""Keeps an event well inside the limit of 512 KB."""
_NO_KEY = "must be the integration key of an Events API v2 integration"
_QUEUED = 202
_ACTIONS = ("acknowledged", "worsened")


class PagerDuty(Receiver):
    """A PagerDuty service. All of a thread's events share a key, and so make one alert there."""

    type: Literal["pagerduty"] = "pagerduty"
    routing_key: Annotated[SecretStr, secret_like("[!-~]+", _NO_KEY)]
    url: Url = "https://events.pagerduty.com"

    # PagerDuty takes about two events a second for each key.
    pace = timedelta(seconds=0.5)

    def wants(self, message: Message, first: Receipt | None) -> bool:
        """It has no event for a note or a silence, and a trigger after a resolve would page."""
        action = message.alert and message.alert.action
        return super().wants(message, first) and (not action or action.kind in _ACTIONS)

    def send(
        self, message: Message, first: Receipt | None, now: datetime, timeout: float
    ) -> Receipt:
        assert message.alert is not None
        key = thread_key(message, first)
        address = {"routing_key": self.routing_key.get_secret_value(), "dedup_key": key}
        endpoint = self.url.rstrip("/").removesuffix(_PATH) + _PATH
        for event in _events(message.alert):
            if post(endpoint, encode(address | event), timeout).status_code != _QUEUED:
                raise Refused('the answer was not PagerDuty\'s: check the "url"')
        return key, ""


def _events(alert: Alert) -> list[dict[str, Any]]:
    resolve = {"event_action": "resolve"}
    if alert.action and alert.action.kind == "worsened":
        # No event takes an acknowledgement back, but a trigger after a resolve pages anew.
        return [resolve, _trigger(alert)]
    if alert.action:
        return [{"event_action": "acknowledge"}]
    return [resolve if alert.tone in ENDED else _trigger(alert)]


def _trigger(alert: Alert) -> dict[str, Any]:
    labels = dict(alert.labels)
    details: dict[str, Any] = {"findings": alert.lines}
    details |= labels | {name.lower(): value for name, value in alert.facts}
    if alert.query and len(alert.query) <= _LONGEST_QUERY:
        details["query"] = alert.query
    payload = {
        "summary": cut(": ".join([alert.title, *alert.lines[:1]]), _LONGEST_SUMMARY),
        "source": cut(labels.get("table") or labels.get("source", "tablewatch"), _LONGEST_FIELD),
        "severity": _SEVERITIES.get(labels.get("severity", ""), "info"),
        "custom_details": details,
    }
    return {
        "event_action": "trigger",
        "payload": payload,
        "client": "tablewatch",
        "links": [{"href": url, "text": label} for label, url in alert.links],
    }
