"""Turns a click, or a submitted dialog, into an action."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from tablewatch.checks.fields import parse_duration
from tablewatch.checks.table import Table
from tablewatch.checks.wording import moment
from tablewatch.monitor.alerts.receivers.slack import Slack
from tablewatch.monitor.alerts.receivers.slack_blocks import fit
from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.slack import dialogs
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.triage import incidents, respond
from tablewatch.monitor.triage.offer import accept_incident, require_offer
from tablewatch.monitor.triage.responder import Responder
from tablewatch.monitor.triage.silence import silence_incident

Payload = dict[str, Any]
_TIMEOUT = 5


class Interactions:
    """The handler of what people do with an alert's buttons."""

    def __init__(
        self, store: Store, tables: Callable[[], Mapping[str, Table]], clock: Callable[[], datetime]
    ) -> None:
        self._store, self._tables, self._clock = store, tables, clock

    def click(self, slack: Slack, payload: Payload) -> None:
        """A click that comes too late is explained, to the one who made it alone."""
        try:
            self._click(slack, payload)
        except UserError as error:
            whisper = {
                "channel": payload["channel"]["id"],
                "user": payload["user"]["id"],
                "text": fit(_sentence(error), 1_000),
            }
            slack.call("chat.postEphemeral", _TIMEOUT, json=whisper)

    def submit(self, payload: Payload) -> Payload | None:
        """Returns what keeps the dialog open with an error, if there is one."""
        by, view = self._responder(payload), payload["view"]
        context = dialogs.Context.model_validate_json(view["private_metadata"])
        id, entries = context.incident, dialogs.entries(view)
        text = entries.get(dialogs.TEXT, "")
        try:
            match view["callback_id"]:
                case "note":
                    respond.note(by, id, text)
                case "silence":
                    length = parse_duration(entries["for"])
                    silence_incident(by, self._tables(), id, length, text, entries.get("check"))
                case "accept":
                    accept_incident(by, self._tables(), id, text, context.digest)
        except UserError as error:
            return {"response_action": "errors", "errors": {dialogs.TEXT: _sentence(error)}}
        return None

    def _click(self, slack: Slack, payload: Payload) -> None:
        by, button = self._responder(payload), payload["actions"][0]
        id = int(button["value"])

        def show(dialog: Payload) -> None:
            opening = {"trigger_id": payload["trigger_id"], "view": dialog}
            slack.call("views.open", _TIMEOUT, json=opening)

        match button["action_id"]:
            case "acknowledge":
                taken = respond.acknowledge(by, id)
                if taken.author != by.author:
                    raise incidents.Stale(f"this is with {taken.author}, since {moment(taken.at)}")
            case "acknowledge_group":
                respond.acknowledge_group(by, thread=id)
            case "recheck":
                respond.check_again(by, id)
            case "note":
                show(dialogs.note(incidents.find(by.store, id)))
            case "silence":
                show(dialogs.silence(incidents.find_open(by.store, id)))
            case "accept":
                incident = incidents.find_open(by.store, id)
                show(dialogs.accept(incident, require_offer(incident, self._tables())))

    def _responder(self, payload: Payload) -> Responder:
        user = payload["user"]
        name = user.get("username") or user.get("name") or user["id"]
        return Responder(self._store, name, self._clock())


def _sentence(error: UserError) -> str:
    return f"Nothing was changed: {error}."
