"""The endpoints under /api, which take and give JSON."""

import json
import zlib
from typing import Annotated, TypeVar

from flask import Blueprint, Response, abort, request
from pydantic import BaseModel, Field, ValidationError
from werkzeug.exceptions import HTTPException

from tablewatch.checks.fields import Model, Name
from tablewatch.monitor.events.openlineage import Event
from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.model.runs import report
from tablewatch.monitor.model.selection import select
from tablewatch.monitor.store import inbox
from tablewatch.monitor.web.errors import status_of
from tablewatch.monitor.web.guard import LARGEST_BODY, author
from tablewatch.monitor.web.service import Service

_LONGEST_NAME = 1_024
Body = TypeVar("Body", bound=BaseModel)


class _CheckRequest(Model):
    tables: Annotated[list[Name], Field(min_length=1, max_length=1_000)]


def api(service: Service) -> Blueprint:
    routes = json_blueprint("api")

    @routes.get("/results")
    def results() -> Response:
        daemon = service.status()
        ordered = [daemon.runs[name] for name in daemon.tables if name in daemon.runs]
        at = max((run.at for run in ordered), default=service.clock())
        return answer(report(at, ordered))

    @routes.post("/check")
    def check() -> Response:
        globs, daemon = body(_CheckRequest).tables, service.status()
        if daemon.leader:  # a standby does not know the tables
            globs = [table.unique_name for table in select(daemon.tables, globs)]
        inbox.request_check(service.store, globs)
        return answer({"tables": globs}, 202)

    @routes.get("/ready")
    def ready() -> Response:
        if not (name := request.args.get("table")) or len(name) > _LONGEST_NAME:
            abort(400, "Name a table, as in /api/ready?table=orders&partition=2026-06-30.")
        label = request.args.get("partition") or None
        try:
            poll = service.is_ready(name, label, may_spend=author() is not None)
        except UserError as error:
            abort(400, str(error).replace("--partition", '"partition"'))
        if poll is None:
            abort(503, "This replica is not the leader.")
        is_ready = not poll.obstacles
        return answer({"ready": is_ready, **poll._asdict()}, 200 if is_ready else 404)

    @routes.post("/v1/lineage")
    def lineage() -> Response:
        if run := body(Event).job_run(service.clock()):
            inbox.add(service.store, inbox.EVENT, run.model_dump(mode="json"))
        return answer({})

    return routes


def json_blueprint(name: str) -> Blueprint:
    """A home for routes under /api, whose errors are `{"error": ...}`."""
    routes = Blueprint(name, __name__, url_prefix="/api")

    @routes.errorhandler(HTTPException)
    def refused(error: HTTPException) -> Response:
        response = answer({"error": error.description}, error.code or 500)
        response.headers.extend(each for each in error.get_headers() if each[0] != "Content-Type")
        return response

    @routes.errorhandler(UserError)
    def failed(error: UserError) -> Response:
        return answer({"error": str(error)}, status_of(error))

    return routes


def answer(document: object, status: int = 200) -> Response:
    return Response(json.dumps(document), status, content_type="application/json")


def body(model: type[Body]) -> Body:
    """The request's JSON, which may be gzipped."""
    data = request.get_data()
    if request.content_encoding == "gzip":
        try:
            data = zlib.decompressobj(wbits=31).decompress(data, LARGEST_BODY + 1)
        except zlib.error:
            abort(400, "The body is not gzip, though Content-Encoding says so.")
        if len(data) > LARGEST_BODY:
            abort(413, f"A body can unpack to at most {LARGEST_BODY:,} bytes.")
    try:
        return model.model_validate_json(data)
    except ValidationError as error:
        first = error.errors()[0]
        abort(400, f"{'.'.join(map(str, first['loc'])) or 'body'}: {first['msg']}")
