"""JSON for any program, signed as the Standard Webhooks specification lays down."""

import hmac
from base64 import b64decode, b64encode
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, SecretStr

from tablewatch.checks.wording import iso
from tablewatch.monitor.alerts.messages import ENDED, Alert, Message, Receipt
from tablewatch.monitor.alerts.receivers.keys import message_key, thread_key
from tablewatch.monitor.alerts.receivers.posting import encode, post
from tablewatch.monitor.alerts.receivers.receiver import Receiver, SecretUrl

_ENCODED = "whsec_"


def _signing_key(secret: SecretStr) -> bytes:
    text = secret.get_secret_value().strip()
    if text.startswith(_ENCODED):
        return b64decode(text.removeprefix(_ENCODED), validate=True)
    return text.encode()


def _usable(secret: SecretStr) -> SecretStr:
    try:
        key = _signing_key(secret)
    except ValueError:
        raise ValueError(f'what follows "{_ENCODED}" must be base64') from None
    if not key:
        raise ValueError("must not be empty: leave it out to send with no signature")
    return secret


class Webhook(Receiver):
    """An HTTP endpoint that is posted each of an incident's messages."""

    type: Literal["webhook"] = "webhook"
    url: SecretUrl
    secret: Annotated[SecretStr, AfterValidator(_usable)] | None = None

    def send(
        self, message: Message, first: Receipt | None, now: datetime, timeout: float
    ) -> Receipt:
        assert message.alert is not None
        key = thread_key(message, first)
        document = {
            "type": _event_type(message.alert, message.kind == "first"),
            "timestamp": iso(message.queued_at),
            "data": {"key": key, **_data(message.alert)},
        }
        body, id, seconds = encode(document), message_key(message), int(now.timestamp())
        headers = {"webhook-id": id, "webhook-timestamp": str(seconds)}
        if self.secret:
            signed = f"{id}.{seconds}.".encode() + body
            signature = hmac.digest(_signing_key(self.secret), signed, "sha256")
            headers["webhook-signature"] = f"v1,{b64encode(signature).decode()}"
        post(self.url.get_secret_value(), body, timeout, headers)
        return key, ""


def _event_type(alert: Alert, is_first: bool) -> str:
    if alert.incident is None:
        return "test"
    if alert.action:
        return f"incident.{alert.action.kind}"
    if alert.tone in ENDED:
        return f"incident.{alert.tone}"
    return "incident.opened" if is_first else "incident.updated"


def _data(alert: Alert) -> dict[str, Any]:
    return {
        "incident": alert.incident,
        "author": (alert.action and alert.action.author) or None,
        "acknowledged_by": alert.acknowledged_by or None,
        "title": alert.title,
        "lines": alert.lines,
        "labels": dict(alert.labels),
        "facts": dict(alert.facts),
        "links": dict(alert.links),
        "query": alert.query,
    }
