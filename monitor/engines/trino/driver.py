"""Connects with Trino's own client, and explains its errors."""

import re
from functools import partial
from importlib.util import find_spec
from typing import Any

import requests
from trino import auth, dbapi, exceptions

from tablewatch.monitor.engines.server.driver import TAG, Driver, Fault
from tablewatch.monitor.engines.trino.settings import TrinoSource
from tablewatch.monitor.model.errors import BadQuery, SourceError, Unreachable

_REQUEST_SECONDS = 30
_ABOUT_THE_STATEMENT = re.compile(
    r".*(NOT_FOUND|TYPE_MISMATCH|SYNTAX_ERROR|NOT_SUPPORTED|QUERY_REJECTED|PERMISSION_DENIED"
    r"|EXCEEDED.*|QUEUE_FULL|SESSION_PROPERTY|METASTORE_ERROR|CANNOT_OPEN_SPLIT|MISSING_.*"
    r"|FILESYSTEM_ERROR|SCHEMA_MISMATCH|KILLED|CANCELED|VIEW.*)"
)
"""Errors that are known to quote no row."""
_OF_THE_CLUSTER = ("SERVER_STARTING_UP", "SERVER_SHUTTING_DOWN", "NO_NODES_AVAILABLE")


class NoSuchTable(BadQuery):
    """A statement names a table, or a metadata table, that Trino does not have."""


class _NoPlainHTTP(requests.adapters.HTTPAdapter):
    """Behind a proxy, Trino may tell its client to continue at an http:// address."""

    def send(self, *_: Any, **__: Any) -> requests.Response:
        raise Unreachable(
            "Trino sent its client on to plain HTTP, which was refused:"
            " set http-server.process-forwarded=true on the coordinator"
        )


class TrinoDriver(Driver[TrinoSource]):
    """Trino's client. A connection is only an HTTP session, so opening one sends nothing."""

    errors = (exceptions.Error, exceptions.HttpError, OSError, ValueError, KeyError)

    def connect(self) -> Any:
        source, session = self.source, requests.Session()
        if source.encrypted:
            session.mount("http://", _NoPlainHTTP())
        if source.ca_file:  # REQUESTS_CA_BUNDLE would override the session's own setting
            session.request = partial(session.request, verify=str(source.ca_file))  # type: ignore[method-assign]
        return dbapi.connect(  # type: ignore[no-untyped-call]
            host=f"[{source.host}]" if ":" in source.host else source.host,
            port=source.port,
            user=source.user,
            catalog=source.catalog,
            source=TAG,
            timezone="UTC",
            session_properties={k: _spelt(v) for k, v in source.session_properties.items()},
            http_scheme="https" if source.encrypted else "http",
            http_session=session,
            auth=_authentication(source),
            request_timeout=min(source.timeout.total_seconds() + 2, _REQUEST_SECONDS),
            encoding=None,
        )

    def classify(self, error: Exception) -> Fault:
        address = f"{self.source.host}:{self.source.port}"
        if isinstance(error, exceptions.TrinoDataError):
            return Fault(SourceError, "Trino returned a value that Python cannot hold")
        if not isinstance(error, exceptions.TrinoQueryError):
            message = f"cannot query Trino at {address}: {_cause(error)}"
            return Fault(Unreachable, message, may_quote_rows=False)
        name, message = str(error.error_name), re.sub(r"^line \d+:\d+: ", "", error.message)
        # A view, or a user's query, may name another catalog.
        is_own_catalog = self.source.catalog.lower() in re.split(r"[\s'\"]", message)
        if name in _OF_THE_CLUSTER or (name == "CATALOG_NOT_FOUND" and is_own_catalog):
            return Fault(Unreachable, f"Trino at {address}: {message}", may_quote_rows=False)
        was_stopped = "KILLED" in name or "CANCELED" in name
        is_about_the_sql = error.error_type == "USER_ERROR" and not was_stopped
        kind = BadQuery if is_about_the_sql else SourceError
        if name == "TABLE_NOT_FOUND":
            kind = NoSuchTable
        may_quote_rows = not _ABOUT_THE_STATEMENT.fullmatch(name)
        advice = '; check "format" and "where"' if is_about_the_sql and may_quote_rows else ""
        return Fault(kind, message, f"{advice} ({name}, query {error.query_id})", may_quote_rows)


def _cause(error: Exception) -> str:
    text = str(error)
    if re.match(r"error 40[13]", text):
        return f'it refused the login (HTTP {text[6:9]}): check "user" and the credentials'
    if re.match(r"error \d{3}", text):  # the body may echo the request's headers
        return f"it answered HTTP {text[6:9]}"
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return 'its certificate is not trusted, or is for another host: check "ca_file"'
    if "SSLError" in text:
        return 'the TLS handshake failed: check "port" and "tls"'
    if found := re.search(r"\[Errno -?\d+\] ([\w ]+)|timed out|Could not find.*", text):
        return found[1] or found[0]
    return f'it did not answer as Trino does ({type(error).__name__}): check "port" and "tls"'


def _spelt(value: str | int | bool) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _authentication(source: TrinoSource) -> auth.Authentication | None:
    if source.password is not None:
        return auth.BasicAuthentication(source.user, source.password.get_secret_value())
    if source.token is not None:
        return auth.JWTAuthentication(source.token.get_secret_value().strip())
    if certificate := source.certificate:
        return auth.CertificateAuthentication(str(certificate.file), str(certificate.key_file))
    if kerberos := source.kerberos:
        if not find_spec("requests_kerberos"):
            raise Unreachable('"kerberos" needs the package trino[kerberos]: install it')
        return auth.KerberosAuthentication(
            service_name=kerberos.service, principal=kerberos.principal
        )
    return None
