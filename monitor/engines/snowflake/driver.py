"""Connects with Snowflake's own connector, and explains its errors."""

import logging
import os
import re
from collections.abc import Sequence
from math import ceil
from typing import Any
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.serialization import load_pem_private_key
from snowflake import connector

from tablewatch.monitor.engines.engine import Row
from tablewatch.monitor.engines.server.driver import LOCK_SECONDS, TAG, Driver, Fault
from tablewatch.monitor.engines.snowflake.settings import SnowflakeSource
from tablewatch.monitor.model.errors import BadQuery, SourceError, Unreachable

logging.getLogger("snowflake.connector").setLevel(logging.CRITICAL)  # it logs servers' answers

_LOGIN_SECONDS = 30
_SESSION = {
    "QUERY_TAG": TAG,
    "LOCK_TIMEOUT": LOCK_SECONDS,
    "ABORT_DETACHED_QUERY": True,
    "USE_CACHED_RESULT": False,
    "CLIENT_TELEMETRY_ENABLED": False,
    "CLIENT_OUT_OF_BAND_TELEMETRY_ENABLED": False,
    # An account may set any of these otherwise, and the generated SQL depends on them.
    "TIMEZONE": "UTC",
    "TIMESTAMP_TYPE_MAPPING": "TIMESTAMP_NTZ",
    "DATE_INPUT_FORMAT": "AUTO",
    "DATE_OUTPUT_FORMAT": "YYYY-MM-DD",
    "TIMESTAMP_INPUT_FORMAT": "AUTO",
    "TIMESTAMP_NTZ_OUTPUT_FORMAT": "YYYY-MM-DD HH24:MI:SS.FF9",
    "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
    "ROWS_PER_RESULTSET": 0,
}
_CANCELLED, _NO_WAREHOUSE, _TIMED_OUT, _WAREHOUSE_HELD = 604, 606, 630, 90073
_FIRST_OF_THE_CLIENT = 200_000
"""From here on, codes are of the connector, the network or the session."""


class SnowflakeDriver(Driver[SnowflakeSource]):
    """Snowflake's connector. Logging in wakes no warehouse."""

    server = "Snowflake"
    errors = (connector.Error, OSError)

    def connect(self) -> Any:
        source = self.source
        # Or else the connector probes the clouds' metadata addresses. Version 5 has no argument.
        os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
        seconds = ceil(source.timeout.total_seconds())
        connection = connector.connect(
            account=source.account,
            user=source.user,
            role=source.role,
            database=source.database,
            warehouse=source.warehouse,
            application=TAG,
            autocommit=True,
            login_timeout=min(seconds, _LOGIN_SECONDS),
            network_timeout=seconds + _LOGIN_SECONDS,  # or else it retries a request for ever
            log_imported_packages_in_telemetry=False,
            session_parameters={**_SESSION, "STATEMENT_TIMEOUT_IN_SECONDS": seconds},
            **self._credentials(),
            **self._address(),
        )
        connection.telemetry_enabled = False
        return connection

    def fetch(self, cursor: Any, sql: str) -> Sequence[Row]:
        """Releases add columns to SHOW and DESCRIBE, so each of their rows holds one mapping."""
        rows = super().fetch(cursor, sql)
        if not sql.startswith(("SHOW", "DESCRIBE")):
            return rows
        names = [column.name for column in cursor.description]
        return [(dict(zip(names, row, strict=True)),) for row in rows]

    def interrupt(self, connection: Any, cursor: Any) -> None:
        """A cursor learns its query's id only with the result."""
        connection.cursor().execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({connection.session_id})")

    def classify(self, error: Exception) -> Fault:
        code = getattr(error, "errno", None) or -1
        message = " ".join((getattr(error, "raw_msg", None) or str(error)).split())
        is_of_statement = isinstance(error, connector.Error) and 0 < code < _FIRST_OF_THE_CLIENT
        if not is_of_statement or code in (_NO_WAREHOUSE, _WAREHOUSE_HELD):
            return self.unreachable(message)
        if code == _TIMED_OUT:
            return self.timed_out()
        kind = SourceError if code == _CANCELLED else BadQuery
        compiling = re.match(r"SQL (compilation|access control) error: ", message)
        note = f" (error {code:06}, query {getattr(error, 'sfqid', None)})"
        if compiling:
            return Fault(kind, message[compiling.end() :], note, may_quote_rows=False)
        return Fault(kind, message, note)

    def _credentials(self) -> dict[str, Any]:
        source = self.source
        if source.token is not None:
            token = source.token.get_secret_value().strip()
            return {"authenticator": "PROGRAMMATIC_ACCESS_TOKEN", "token": token}
        assert source.private_key_file
        secret = source.private_key_passphrase
        passphrase = secret.get_secret_value().encode() if secret else None
        try:
            key = load_pem_private_key(source.private_key_file.read_bytes(), passphrase)
        except OSError as error:
            raise Unreachable(f'cannot read "private_key_file": {error.strerror}') from None
        except (ValueError, TypeError):
            raise Unreachable(
                '"private_key_file" is not a key in PEM, or "private_key_passphrase" does not fit'
            ) from None
        return {"authenticator": "SNOWFLAKE_JWT", "private_key": key}

    def _address(self) -> dict[str, Any]:
        if not self.source.endpoint:
            return {}
        url = urlsplit(self.source.endpoint)
        return {"protocol": url.scheme, "host": url.hostname, "port": url.port or 443}
