"""Connects with clickhouse-connect, and explains its errors."""

import logging
import re
from collections.abc import Sequence
from math import ceil
from typing import Any
from uuid import uuid4

from clickhouse_connect import dbapi
from clickhouse_connect.driver.exceptions import ClickHouseError, ProgrammingError
from urllib3.exceptions import HTTPError

from tablewatch.monitor.engines.clickhouse.settings import HTTP_PORT, HTTPS_PORT, ClickHouseSource
from tablewatch.monitor.engines.engine import Row
from tablewatch.monitor.engines.server.driver import (
    CONNECT_SECONDS,
    LOCK_SECONDS,
    TAG,
    Driver,
    Fault,
)
from tablewatch.monitor.model.errors import BadQuery, SourceError

_NEEDED = {
    "session_timezone": "UTC",
    "use_query_cache": "0",
    "count_distinct_implementation": "uniqExact",
    "skip_unavailable_shards": "0",
    **{
        f"{limit}_overflow_mode": "throw"
        for limit in ("timeout", "read", "result", "group_by", "distinct", "set", "join", "sort")
    },
}
"""With other values, an answer could silently be old, rough, partial or in another zone."""
_WANTED = {
    "readonly": "2",  # 1 would refuse the other settings
    "use_query_condition_cache": "0",  # it outlives a change to a column's DEFAULT
    "log_comment": TAG,
    "lock_acquire_timeout": str(LOCK_SECONDS),
    "cancel_http_readonly_queries_on_client_close": "1",
    "max_query_size": str(2**24),
    "max_ast_elements": str(10**6),
}
_REFUSED = ("AUTHENTICATION_FAILED", "REQUIRED_PASSWORD", "TOO_MANY_SIMULTANEOUS_QUERIES")
_ABOUT_THE_STATEMENT = ("ACCESS_DENIED", "UNKNOWN_", "SETTING_CONSTRAINT", "MEMORY_LIMIT")
"""The starts of the names of errors that quote no row."""

# Its warnings repeat the server's errors, which may quote a row.
logging.getLogger("clickhouse_connect").setLevel(logging.CRITICAL)


class ClickHouseDriver(Driver[ClickHouseSource]):
    """clickhouse-connect, over HTTP and with no session."""

    server = "ClickHouse"
    errors = (ClickHouseError, HTTPError, OSError, ValueError)

    def connect(self) -> Any:
        """A user whose profile says `readonly=1` can change no setting, and must need none."""
        source, seconds = self.source, ceil(self.source.timeout.total_seconds())
        login = source.login
        connection = dbapi.connect(
            interface="https" if source.uses_tls else "http",
            host=login.host,
            port=login.port or (HTTPS_PORT if source.uses_tls else HTTP_PORT),
            username=login.user or "default",
            password=login.password,
            database=source.database or "default",
            ca_cert=source.ca_file and str(source.ca_file),
            client_name=TAG,
            connect_timeout=CONNECT_SECONDS,
            send_receive_timeout=seconds + CONNECT_SECONDS,
            query_retries=0,
            autogenerate_session_id=False,
        )
        client = connection.client
        for name, value in {**_NEEDED, **_WANTED, "max_execution_time": str(seconds)}.items():
            if not (setting := client.server_settings.get(name)):
                continue
            current = setting.value or (name == "session_timezone" and str(client.server_tz))
            if not setting.readonly:
                client.set_client_setting(name, value)
            elif name in _NEEDED and current not in (value, "Etc/UTC"):
                raise ProgrammingError(f"give the user readonly=2, or else {name}='{value}'")
        return connection

    def fetch(self, cursor: Any, sql: str) -> Sequence[Row]:
        cursor.query_id = f"{TAG}-{uuid4()}"
        result = cursor.client.query(sql, settings={"query_id": cursor.query_id})
        rows: Sequence[Row] = result.result_rows
        return rows

    def interrupt(self, connection: Any, cursor: Any) -> None:
        if query_id := getattr(cursor, "query_id", None):
            connection.client.command(f"KILL QUERY WHERE query_id = '{query_id}' ASYNC")

    def classify(self, error: Exception) -> Fault:
        said = re.search(r"DB::\w*Exception: (.*)\(([A-Z_]+)\)", str(error), re.DOTALL)
        if not said:
            return self.unreachable(str(error))
        message, name = re.split(r"\.? In scope |: While |\n", said[1])[0].strip(". "), said[2]
        if name in _REFUSED:
            return self.unreachable(message)
        if name == "DEADLOCK_AVOIDED":
            return self.locked()
        if name in ("TIMEOUT_EXCEEDED", "TOO_SLOW"):
            return self.timed_out()
        kind = SourceError if name == "QUERY_WAS_CANCELLED" else BadQuery
        is_safe = name.startswith(_ABOUT_THE_STATEMENT) and name != "UNKNOWN_ELEMENT_OF_ENUM"
        return Fault(kind, message, f" ({name})", may_quote_rows=not is_safe)
