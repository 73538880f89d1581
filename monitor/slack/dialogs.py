"""The dialogs that buttons open, as Slack's modal views, and what people enter in them."""

from typing import Any

from pydantic import BaseModel

from tablewatch.checks.wording import cut
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.receivers.slack_blocks import fit, plain
from tablewatch.monitor.triage.offer import Offer
from tablewatch.monitor.triage.responder import LONGEST_TEXT
from tablewatch.monitor.triage.silence import LENGTHS

Block = dict[str, Any]
TEXT = "text"
"""The field that every dialog has, and under which an error shows."""
_MOST_OPTIONS, _LONGEST_LABEL, _LONGEST_VALUE = 100, 75, 150


class Context(BaseModel):
    """What a dialog carries from its button to its submission."""

    incident: int
    digest: str | None = None


def note(incident: Incident) -> Block:
    return _dialog("note", Context(incident=incident.id), incident.subject, _text_field("Note"))


def silence(incident: Incident) -> Block:
    fields = [_choice("for", "For", list(LENGTHS))]
    checks = [check for check in incident.findings if 0 < len(check) <= _LONGEST_VALUE]
    if checks:
        fields.append(_choice("check", "Only this check", checks[:_MOST_OPTIONS], optional=True))
    context = Context(incident=incident.id)
    return _dialog("silence", context, incident.subject, *fields, _text_field("Reason"))


def accept(incident: Incident, offer: Offer) -> Block:
    context = Context(incident=incident.id, digest=offer.digest)
    return _dialog("accept", context, str(offer), _text_field("Reason"))


def entries(view: Block) -> dict[str, str]:
    """A submitted dialog's fields, less those that were left empty."""
    found = {}
    for name, block in view["state"]["values"].items():
        element = block[name]
        if value := (element.get("selected_option") or element).get("value"):
            found[name] = value
    return found


def _dialog(action: str, context: Context, about: str, *fields: Block) -> Block:
    return {
        "type": "modal",
        "callback_id": action,
        "private_metadata": context.model_dump_json(),
        "title": plain(f"Incident {context.incident}"),
        "submit": plain(action.capitalize()),
        "blocks": [{"type": "section", "text": plain(fit(about, 2_900))}, *fields],
    }


def _text_field(label: str) -> Block:
    return _field(TEXT, label, {"type": "plain_text_input", "max_length": LONGEST_TEXT})


def _choice(name: str, label: str, values: list[str], optional: bool = False) -> Block:
    options = [{"text": plain(cut(each, _LONGEST_LABEL)), "value": each} for each in values]
    element: Block = {"type": "static_select", "options": options}
    if not optional:
        element["initial_option"] = options[0]
    return _field(name, label, element) | {"optional": optional}


def _field(name: str, label: str, element: Block) -> Block:
    element = element | {"action_id": name}
    return {"type": "input", "block_id": name, "label": plain(label), "element": element}
