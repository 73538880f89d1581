"""An alert in Slack's Block Kit, cut to Slack's limits."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

from tablewatch.checks.wording import cut
from tablewatch.monitor.alerts.messages import ENDED, Alert

MARKS = {"fail": "🔴", "warn": "🟡", "error": "🟣", "recovered": "✅", "closed": "⚪", "note": "📋"}
_HEADER, _FIELD, _SECTION = 140, 1_900, 2_900  # a little short of the limits
_MOST_SECTIONS = 40
_BUTTONS = {
    "acknowledge": "Acknowledge",
    "note": "Add note",
    "silence": "Silence",
    "accept": "Accept",
    "recheck": "Check again",
}


def payload(alert: Alert, mentions: Mapping[str, str]) -> dict[str, Any]:
    """`mentions` holds Slack's ids for owners' addresses."""
    title = f"{MARKS[alert.tone]} {alert.title}"
    blocks: list[dict[str, Any]] = [{"type": "header", "text": plain(fit(title, _HEADER))}]
    sections = list(_sections(alert.lines))[:_MOST_SECTIONS]
    blocks += ({"type": "section", "text": plain(text)} for text in sections)
    if alert.facts:
        fields = [plain(fit(f"{name}: {value}", _FIELD)) for name, value in alert.facts]
        blocks.append({"type": "section", "fields": fields})
    if alert.owners:
        owners = (f"<@{mentions[o]}>" if o in mentions else fit(o, 120) for o in alert.owners)
        blocks.append({"type": "section", "text": _marked(f"Owners: {', '.join(owners)}")})
    # Part of a query is no use. The status page has the whole of it.
    if alert.query and "```" not in alert.query and len(_escape(alert.query)) <= _SECTION:
        blocks.append({"type": "section", "text": _marked(f"```\n{_escape(alert.query)}\n```")})
    links = [f"<{_escape(url)}|{label}>" for label, url in alert.links]
    if links := [link for link in links if len(link) <= _SECTION]:
        blocks.append({"type": "context", "elements": [_marked(link) for link in links]})
    # `text` is what a notification shows.
    return {"text": "\n".join([fit(title, 1_000), *sections[:1]]), "blocks": blocks}


def buttons(alert: Alert, thread: int) -> list[dict[str, Any]]:
    """The block for a thread's first message, while there is something to act on."""
    if alert.tone in (*ENDED, "note"):
        return []
    labels = _BUTTONS if alert.incident else {"acknowledge_group": "Acknowledge all"}
    value = str(alert.incident or thread)
    elements = [
        {"type": "button", "action_id": action, "text": plain(label), "value": value}
        for action, label in labels.items()
        if not (alert.acknowledged_by and action.startswith("acknowledge"))
    ]
    return [{"type": "actions", "elements": elements}] if elements else []


def _sections(lines: tuple[str, ...]) -> Iterator[str]:
    section = ""
    for line in (fit(line, _SECTION) for line in lines):
        if section and len(section) + len(line) >= _SECTION:
            yield section
            section = ""
        section += f"\n{line}" if section else line
    if section:
        yield section


def _escape(text: str) -> str:
    return escape(text, quote=False)


def fit(text: str, most: int) -> str:
    """Escaped, and cut between entities."""
    escaped = _escape(cut(text, most))
    if len(escaped) <= most:
        return escaped
    kept, entity, rest = escaped[: most - 1].rpartition("&")
    return (kept + entity + rest if ";" in rest or not entity else kept) + "…"


def plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}


def _marked(text: str) -> dict[str, Any]:
    return {"type": "mrkdwn", "text": text, "verbatim": True}
