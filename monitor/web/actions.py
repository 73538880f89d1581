"""The forms and the timeline on an incident's page."""

from dataclasses import dataclass

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug.wrappers import Response

from tablewatch.checks.fields import parse_duration
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.store import silences
from tablewatch.monitor.store.silences import Silence
from tablewatch.monitor.triage import incidents, respond
from tablewatch.monitor.triage.offer import Offer, accept_incident, offer_for
from tablewatch.monitor.triage.responder import LONGEST_TEXT
from tablewatch.monitor.triage.silence import LENGTHS, bears_on, end_silences, silence_incident
from tablewatch.monitor.web import guard
from tablewatch.monitor.web.errors import status_of
from tablewatch.monitor.web.service import Service


@dataclass(frozen=True)
class ActionPanel:
    """What the page shows of an incident's handling, to the one who is looking."""

    incident: Incident
    author: str | None
    can_sign_in: bool
    offer: Offer | None
    silences: list[Silence]
    lengths = LENGTHS
    longest_text = LONGEST_TEXT


def actions(service: Service) -> Blueprint:
    site = Blueprint("actions", __name__)

    @site.app_template_global()
    def action_panel(id: int) -> ActionPanel:
        incident, author = incidents.find(service.store, id), guard.author()
        can_sign_in = bool(service.auth().tokens)
        if incident.closed_at or not author:
            return ActionPanel(incident, author, can_sign_in, None, [])
        # Not the card's silences: on a standby, that knows none of a glob's tables.
        tables, active = service.tables(), silences.active(service.store, service.clock())
        own = [each for each in active if bears_on(each, tables, incident)]
        return ActionPanel(incident, author, can_sign_in, offer_for(incident, tables), own)

    @site.post("/incidents/<int:id>/<any(ack, note, silence, unsilence, accept, recheck):action>")
    def act(id: int, action: str) -> Response:
        by, form = guard.responder(service), request.form
        match action:
            case "ack":
                respond.acknowledge(by, id)
            case "note":
                respond.note(by, id, form["text"])
            case "silence":
                if form["for"] not in LENGTHS:
                    raise UserError(f"a silence lasts for one of {', '.join(LENGTHS)}")
                length, check = parse_duration(form["for"]), form.get("check") or None
                silence_incident(by, service.tables(), id, length, form["reason"], check)
            case "unsilence":
                end_silences(by, service.tables(), form["silence"])
            case "accept":
                accept_incident(by, service.tables(), id, form["reason"], form["digest"])
            case "recheck":
                respond.check_again(by, id)
        return _back_to(id)

    @site.get("/sign-in")
    def sign_in() -> Response:
        """At the root, so that the browser sends the token with every later request."""
        if guard.author() is None:
            return guard.challenge()
        id = request.args.get("incident", type=int)
        return _back_to(id) if id else redirect(url_for("pages.overview"))

    @site.errorhandler(UserError)
    def refused(error: UserError) -> tuple[str, int]:
        page = render_template("problem.html", title="Nothing was changed", text=str(error))
        return page, status_of(error)

    return site


def _back_to(id: int) -> Response:
    return redirect(url_for("pages.incident", id=id), 303)
