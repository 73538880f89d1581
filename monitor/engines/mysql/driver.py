"""Connects with PyMySQL, and explains its errors."""

import ssl
from collections.abc import Sequence
from math import ceil
from typing import Any

import pymysql

from tablewatch.monitor.engines.engine import Row
from tablewatch.monitor.engines.mysql.settings import MySQLSource
from tablewatch.monitor.engines.server.driver import (
    CONNECT_SECONDS,
    LOCK_SECONDS,
    TAG,
    Driver,
    Fault,
)
from tablewatch.monitor.model.errors import BadQuery, Overlapped, SourceError

_LOST = (0, 1040, 1045, 1047, 1049, 1053, 1152, 1927, 4031, *range(2000, 3000))
_TIMED_OUT = (1969, 3024)
_LOCKED, _DEADLOCK, _KILLED, _ALTERED = 1205, 1213, 1317, 1412
_KINDS = {_DEADLOCK: Overlapped, _ALTERED: Overlapped, _KILLED: SourceError}
_ABOUT_THE_STATEMENT = (1044, 1054, 1142, 1143, 1146, 1267, 1305, 1356, 1370, 1449, 1792)
"""Errors that are known to quote no row."""


def is_mariadb(version: str) -> bool:
    return "MariaDB" in version


class MySQLDriver(Driver[MySQLSource]):
    """PyMySQL, for MySQL and MariaDB alike."""

    server = "MySQL"
    errors = (pymysql.Error, OSError, RuntimeError)

    def connect(self) -> Any:
        connection = self._log_in()
        seconds = self.source.timeout.total_seconds()
        if is_mariadb(connection.get_server_info()):
            collation, own = "utf8mb4_nopad_bin", f"max_statement_time = {seconds}"
        else:
            collation, own = "utf8mb4_0900_bin", f"max_execution_time = {ceil(seconds * 1000)}"
            own += ", information_schema_stats_expiry = 0"
        connection.query(
            f"SET NAMES utf8mb4 COLLATE {collation}, time_zone = '+00:00', sql_mode = '',"
            f" div_precision_increment = 30, lock_wait_timeout = {LOCK_SECONDS}, {own}"
        )
        connection.query("SET SESSION TRANSACTION READ ONLY")
        return connection

    def fetch(self, cursor: Any, sql: str) -> Sequence[Row]:
        return super().fetch(cursor, f"/* {TAG} */ {sql}")

    def interrupt(self, connection: Any, cursor: Any) -> None:
        with self._log_in() as other:
            other.query(f"KILL QUERY {connection.thread_id()}")

    def waiters_sql(self, connection: Any) -> str:
        """The server does not say whom a session waits for, so any that began to since counts."""
        return (
            "SELECT 1 FROM information_schema.PROCESSLIST AS own,"
            " information_schema.PROCESSLIST AS other"
            f" WHERE own.ID = {connection.thread_id()} AND other.TIME <= own.TIME"
            " AND other.STATE = 'Waiting for table metadata lock' AND own.STATE <> other.STATE"
            f" AND other.INFO NOT LIKE '/* {TAG} */%'"
        )

    def classify(self, error: Exception) -> Fault:
        code, message = error.args if len(error.args) == 2 else (0, str(error))
        if code in _LOST or not isinstance(error, pymysql.Error):
            return self.unreachable(message or "the connection was lost")
        if code == _LOCKED:
            return self.locked()
        if code in _TIMED_OUT:
            return self.timed_out()
        kind, may_quote_rows = _KINDS.get(code, BadQuery), code not in _ABOUT_THE_STATEMENT
        return Fault(kind, message, f" (error {code})", may_quote_rows)

    def _log_in(self) -> "pymysql.Connection[Any]":
        source, login = self.source, self.source.login
        return pymysql.connect(
            host=login.host,
            port=login.port or 3306,
            unix_socket=source.options.get("socket"),
            user=login.user,
            password=login.password.encode(),
            database=source.database or None,
            ssl=_tls(source),
            ssl_disabled=source.ssl_mode == "DISABLED",
            autocommit=True,
            program_name=TAG,
            connect_timeout=CONNECT_SECONDS,
            read_timeout=source.timeout.total_seconds() + CONNECT_SECONDS,
        )


def _tls(source: MySQLSource) -> ssl.SSLContext | None:
    """With None, PyMySQL uses TLS if the server offers it, and verifies nothing."""
    mode, options = source.ssl_mode, source.options
    if mode in ("DISABLED", "PREFERRED") and not options.keys() & {"ssl-ca", "ssl-cert"}:
        return None
    context = ssl.create_default_context(cafile=options.get("ssl-ca"))
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # MySQL's own certificates fall short of it
    context.check_hostname = mode == "VERIFY_IDENTITY"
    if not mode.startswith("VERIFY") and "ssl-ca" not in options:
        context.verify_mode = ssl.CERT_NONE
    if "ssl-cert" in options:
        context.load_cert_chain(options["ssl-cert"], options.get("ssl-key"))
    return context
