"""Microsoft Teams, through a workflow's webhook or an incoming webhook."""

import re
from datetime import datetime, timedelta
from typing import Any, Literal

from tablewatch.checks.wording import cut
from tablewatch.monitor.alerts.messages import Alert, Message, Receipt
from tablewatch.monitor.alerts.receivers.failures import Refused, failure_of
from tablewatch.monitor.alerts.receivers.posting import encode, post
from tablewatch.monitor.alerts.receivers.receiver import Receiver, SecretUrl

_COLOURS = {"fail": "attention", "warn": "warning", "error": "accent", "recovered": "good"}
_LONGEST_LINE = 1_000
_ROOM = 20_000
"""Bytes for a card's text. Teams refuses a message of more than 28 KB."""


class Teams(Receiver):
    """One channel in Teams. A webhook can neither reply nor edit, so each message is a card."""

    type: Literal["teams"] = "teams"
    url: SecretUrl

    chat = True
    pace = timedelta(seconds=0.9)

    def send(self, message: Message, first: Receipt | None, now: datetime, timeout: float) -> None:
        assert message.alert is not None
        card = {
            "contentType": "application/vnd.microsoft.card.adaptive",
            "content": _card(message.alert),
        }
        body = encode({"type": "message", "attachments": [card]})
        response = post(self.url.get_secret_value(), body, timeout)
        # A workflow answers 202. An incoming webhook answers 200 with "1", or with what went wrong.
        if response.status_code == 202 or response.text.strip() in ("", "1"):
            return
        if status := re.search(r"returned HTTP error (\d{3})", response.text):
            raise failure_of(int(status[1]), response.headers)
        raise Refused('the answer was not that of Teams: check the "url"')


def _card(alert: Alert) -> dict[str, Any]:
    colour = _COLOURS.get(alert.tone, "default")
    facts = [f"{name}: {value}" for name, value in alert.facts]
    if alert.owners:
        facts.append(f"Owners: {', '.join(alert.owners)}")
    blocks = [
        _text(cut(alert.title, _LONGEST_LINE), weight="bolder", size="medium", color=colour),
        *(_text(cut(line, _LONGEST_LINE)) for line in alert.lines),
        *(_text(cut(fact, _LONGEST_LINE), isSubtle=True) for fact in facts),
    ]
    if alert.query:
        blocks.append(_text(alert.query, fontType="monospace"))
    return {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "msteams": {"width": "Full"},
        "body": _fitted(blocks),
        "actions": [
            {"type": "Action.OpenUrl", "title": label, "url": url} for label, url in alert.links
        ],
    }


def _fitted(blocks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    room = _ROOM
    for number, block in enumerate(blocks):
        room -= len(encode(block))
        if room < 0:
            return [*blocks[:number], _text("The rest is on the status page.")]
    return blocks


def _text(text: str, **style: object) -> dict[str, Any]:
    """Teams reads Markdown in a TextBlock, and none in a TextRun."""
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}
