"""The API's incidents, and the actions on them."""

from typing import Annotated, Any

from flask import Blueprint, Response, request
from pydantic import Field

from tablewatch.checks.fields import Duration, Model, Name
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.model.selection import select
from tablewatch.monitor.store import silences
from tablewatch.monitor.triage import incidents, respond
from tablewatch.monitor.triage.accept import accept_partitions
from tablewatch.monitor.triage.documents import incident_document, silence_document
from tablewatch.monitor.triage.offer import accept_incident
from tablewatch.monitor.triage.silence import end_silences, muted_ids, silence, silence_incident
from tablewatch.monitor.web.api import answer, body, json_blueprint
from tablewatch.monitor.web.guard import responder
from tablewatch.monitor.web.service import Service


class _Note(Model):
    text: str


class _Acceptance(Model):
    reason: str


class _Gaps(_Acceptance):
    table: Name
    partitions: Annotated[list[str], Field(min_length=1, max_length=1_000)]


class _Silence(Model):
    length: Duration = Field(alias="for")
    reason: str
    check: str | None = None


class _TableSilence(_Silence):
    table: Name


def actions_api(service: Service) -> Blueprint:
    routes = json_blueprint("actions_api")

    def documents(found: list[Incident]) -> list[dict[str, Any]]:
        muted = muted_ids(service.store, service.tables(), found, service.clock())
        return [incident_document(each, each.id in muted) for each in found]

    @routes.get("/incidents")
    def listing() -> Response:
        closed_too = request.args.get("all") in ("true", "1")
        found = incidents.listed(service.store, service.clock(), closed_too)
        return answer({"incidents": documents(found)})

    @routes.get("/incidents/<int:id>")
    def incident(id: int) -> Response:
        return answer(documents([incidents.find(service.store, id)])[0])

    @routes.post("/incidents/<int:id>/<any(ack, note, silence, accept, recheck):action>")
    def act(id: int, action: str) -> Response:
        by = responder(service)
        match action:
            case "ack":
                respond.acknowledge(by, id)
            case "note":
                respond.note(by, id, body(_Note).text)
            case "silence":
                asked = body(_Silence)
                silence_incident(by, service.tables(), id, asked.length, asked.reason, asked.check)
            case "accept":
                accept_incident(by, service.tables(), id, body(_Acceptance).reason)
            case "recheck":
                respond.check_again(by, id)
        return incident(id)

    @routes.get("/silences")
    def active_silences() -> Response:
        found = silences.active(service.store, service.clock())
        return answer({"silences": list(map(silence_document, found))})

    @routes.post("/silences")
    def add_silence() -> Response:
        asked, by, tables = body(_TableSilence), responder(service), service.tables()
        added = silence(by, tables, asked.table, asked.length, asked.reason, asked.check)
        return answer(silence_document(added))

    @routes.delete("/silences/<int:id>")
    def remove_silence(id: int) -> Response:
        ended = end_silences(responder(service), service.tables(), str(id))
        return answer(silence_document(ended[0]))

    @routes.post("/accept")
    def accept_gaps() -> Response:
        asked = body(_Gaps)
        watched = service.tables()
        tables = select(watched, [asked.table])
        gaps = accept_partitions(
            responder(service), watched, tables, asked.partitions, asked.reason
        )
        return answer({"accepted": gaps.partitions, "left_out": gaps.left_out})

    return routes
