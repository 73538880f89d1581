"""Connects with psycopg, and explains its errors."""

from collections.abc import Sequence
from datetime import timedelta
from secrets import token_hex
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from tablewatch.monitor.engines.engine import Row
from tablewatch.monitor.engines.postgres.settings import PostgresSource
from tablewatch.monitor.engines.server.driver import (
    CONNECT_SECONDS,
    LOCK_SECONDS,
    TAG,
    Driver,
    Fault,
)
from tablewatch.monitor.model.errors import BadQuery, Overlapped, SourceError

_DEFAULTS: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, "keepalives_idle": 30}
_SETTINGS = (
    f"lock_timeout = '{LOCK_SECONDS}s'",
    "row_security = off",  # which makes a policy an error, where it would hide rows
    "timezone = 'UTC'",
    "datestyle = 'ISO, YMD'",
    "extra_float_digits = 1",
    "jit = off",  # compiling many aggregates takes longer than running them
)


class _Connection(psycopg.Connection[Any]):
    comment: str
    """Starts each of its statements. Behind a pooler, no process id is its own."""


class PostgresDriver(Driver[PostgresSource]):
    """psycopg. Settings last for one statement, or a pooler would pass them on to a writer."""

    server = "PostgreSQL"
    errors = (psycopg.Error,)

    def connect(self) -> Any:
        options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(self.source.url.get_secret_value())
        options |= {"application_name": TAG, "client_encoding": "UTF8"}
        if self.source.password is not None:
            options["password"] = self.source.password.get_secret_value()
        connection = _Connection.connect(autocommit=True, prepare_threshold=None, **options)
        connection.comment = f"/* {TAG} {token_hex(4)} */"
        if connection.info.parameter_status("standard_conforming_strings") != "on":
            connection.execute("SET standard_conforming_strings = on")
        return connection

    def fetch(self, cursor: Any, sql: str) -> Sequence[Row]:
        limit = min(self.source.timeout // timedelta(milliseconds=1), 2**31 - 1)
        settings = "".join(f" SET LOCAL {s};" for s in (f"statement_timeout = {limit}", *_SETTINGS))
        # Statements that are sent together are one transaction.
        cursor.execute(
            f"{cursor.connection.comment} SET TRANSACTION ISOLATION LEVEL READ COMMITTED,"
            f" READ ONLY;{settings}\n{sql}"
        )
        while cursor.nextset():
            pass
        rows: Sequence[Row] = cursor.fetchall()
        return rows

    def interrupt(self, connection: Any, cursor: Any) -> None:
        connection.cancel_safe(timeout=CONNECT_SECONDS)

    def waiters_sql(self, connection: Any) -> str:
        return (
            "SELECT 1 FROM pg_locks AS l JOIN pg_stat_activity AS a"
            " ON a.pid = ANY(pg_blocking_pids(l.pid))"
            " WHERE NOT l.granted AND l.mode = 'AccessExclusiveLock'"
            f" AND starts_with(a.query, '{connection.comment}')"
        )

    def classify(self, error: Exception) -> Fault:
        assert isinstance(error, psycopg.Error)
        code = error.sqlstate or ""
        message = error.diag.message_primary or " ".join(str(error).split())
        if not code and isinstance(error, psycopg.DataError):
            return Fault(SourceError, "PostgreSQL returned a value that Python cannot hold")
        if not code or code.startswith(("08", "28", "3D", "57P")):
            return self.unreachable(message)
        if code == "55P03":
            return self.locked()
        if code in ("40001", "40P01"):  # a standby that must replay a write, or a deadlock
            return Fault(Overlapped, message, f" ({code})", may_quote_rows=False)
        if code == "57014" and "timeout" in message:
            return self.timed_out()
        advice = ""
        if "row-level security" in message:
            advice = "; give the role BYPASSRLS, or watch a view that its owner can read whole"
        may_quote_rows = not code.startswith(("42", "0A", "25", "53", "54", "55", "57"))
        kind = SourceError if code.startswith(("53", "57", "58", "XX")) else BadQuery
        return Fault(kind, message, f"{advice} ({code})", may_quote_rows)
