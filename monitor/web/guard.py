"""Says who sent a request, and refuses each POST that nobody answers for."""

from datetime import timedelta
from urllib.parse import urlsplit

from flask import Flask, Response, g, jsonify, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, TooManyRequests

from tablewatch.monitor.auth.settings import AuthSettings
from tablewatch.monitor.model.rate_limit import RateLimit
from tablewatch.monitor.triage.responder import Responder
from tablewatch.monitor.web.service import Service

LARGEST_BODY = 2 * 2**20
_LONGEST_AUTHOR = 200
_READING = ("GET", "HEAD", "OPTIONS")
_ALWAYS_OPEN = ("health", "readiness", "static")
_HOW_TO_SIGN_IN = (
    'Send one of "auth.tokens" as "Authorization: Bearer TOKEN". In a browser, it is the password.'
)


def author() -> str | None:
    """Who sent the current request. For a POST that reaches a view, it is never None."""
    name: str | None = g.author
    return name


def responder(service: Service) -> Responder:
    """The sender of a POST, as one who acts."""
    return Responder(service.store, g.author, service.clock())


def challenge() -> Response:
    """Has a browser ask for a token. It is no page, since a page's banners tell of the daemon."""
    response = jsonify(error=_HOW_TO_SIGN_IN)
    response.status_code = 401
    response.www_authenticate = [
        WWWAuthenticate("Bearer"),
        WWWAuthenticate("Basic", {"realm": "tablewatch"}),
    ]
    return response


def guard(app: Flask, service: Service) -> None:
    """Covers every route of the app, so that no new one can be left open."""
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_BODY
    posts = RateLimit(timedelta(minutes=1))

    @app.before_request
    def admit() -> Response | None:
        settings = service.auth()
        g.author = _token_holder(settings) or _proxy_user(settings)
        if settings.required_to_read and not g.author and request.endpoint not in _ALWAYS_OPEN:
            return challenge()
        if request.method in _READING or request.routing_exception:
            return None
        if not settings.configured:
            raise Forbidden('This daemon is read-only: add "auth" to its configuration.')
        if g.author is None:
            return challenge()
        if _is_from_another_site():
            raise Forbidden("Another site cannot submit this request.")
        if not posts.take(g.author, settings.posts_per_minute, service.clock()):
            raise TooManyRequests(
                f"More than {settings.posts_per_minute:,} requests a minute:"
                ' slow down, or raise "auth.posts_per_minute".',
                retry_after=1,
            )
        return None


def _token_holder(settings: AuthSettings) -> str | None:
    if (sent := request.authorization) and sent.type == "basic":
        return settings.holder_of(sent.password or "")
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return settings.holder_of(token.strip()) if scheme.lower() == "bearer" else None


def _proxy_user(settings: AuthSettings) -> str | None:
    peer = request.remote_addr
    if not (settings.proxy_header and peer and settings.trusts(peer)):
        return None
    return request.headers.get(settings.proxy_header, "").strip()[:_LONGEST_AUTHOR] or None


def _is_from_another_site() -> bool:
    """A proxy vouches for a browser whichever page made it ask. Programs send neither header."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    return request.origin is not None and urlsplit(request.origin).netloc != request.host
