"""The daemon's web app: the endpoints that programs use, and the status page."""

from flask import Flask, Response

from tablewatch.monitor.metrics.service import Metrics
from tablewatch.monitor.web.actions import actions
from tablewatch.monitor.web.actions_api import actions_api
from tablewatch.monitor.web.api import api
from tablewatch.monitor.web.guard import guard
from tablewatch.monitor.web.pages import pages
from tablewatch.monitor.web.reliability import reliability
from tablewatch.monitor.web.service import Service

# The pages load nothing but their own files, and run no script that is written into them.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self';"
    " script-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none';"
    " frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # under no-referrer, a form's Origin would be "null"
}


def create_app(service: Service) -> Flask:
    app = Flask(__name__)
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    guard(app, service)
    for blueprint in (api, actions_api, actions, pages, reliability):
        app.register_blueprint(blueprint(service))

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(service.metrics.scrape(), content_type=Metrics.CONTENT_TYPE)

    @app.get("/healthz")
    def health() -> Response:
        return _probe(service.unhealthy())

    @app.get("/readyz")
    def readiness() -> Response:
        return _probe(service.unready())

    return app


def _probe(problem: str | None) -> Response:
    return Response(f"{problem or 'ok'}\n", 503 if problem else 200, content_type="text/plain")
