"""Connects with Databricks's own connector, and explains its errors."""

import logging
import re
from collections.abc import Sequence
from math import ceil
from typing import Any
from urllib.parse import urlsplit

from databricks import sql as connector

from tablewatch.monitor.engines.databricks.settings import DatabricksSource
from tablewatch.monitor.engines.databricks.workspace import workspace_of
from tablewatch.monitor.engines.engine import Row
from tablewatch.monitor.engines.server.driver import TAG, Driver, Fault
from tablewatch.monitor.model.errors import BadQuery, SourceError

logging.getLogger("databricks.sql").setLevel(logging.CRITICAL)  # it logs servers' answers

_ABOUT_THE_STATEMENT = re.compile(
    r"UNRESOLVED_.*|.*_NOT_FOUND|DATATYPE_MISMATCH.*|PARSE_.*|INSUFFICIENT_PERMISSIONS"
)
"""Errors that are known to quote no row."""


class DatabricksDriver(Driver[DatabricksSource]):
    """Databricks's connector. Opening a connection is enough to start the warehouse."""

    server = "Databricks"
    errors = (connector.Error, OSError)

    def connect(self) -> Any:
        source, workspace = self.source, workspace_of(self.source)
        seconds = ceil(source.timeout.total_seconds())
        return connector.connect(
            server_hostname=urlsplit(source.host).netloc,
            http_path=source.http_path,
            _connection_uri=f"{source.host}/{source.http_path.lstrip('/')}",
            catalog=source.catalog,
            credentials_provider=lambda: workspace.headers,  # with none, it would open a browser
            session_configuration={
                "TIMEZONE": "UTC",
                "STATEMENT_TIMEOUT": str(seconds),
                "USE_CACHED_RESULT": "false",
            },
            query_tags={"application": TAG},
            user_agent_entry=TAG,
            enable_telemetry=False,
            use_cloud_fetch=False,
            _disable_pandas=True,
            _retry_stop_after_attempts_duration=seconds,  # a warehouse takes minutes to start
        )

    def fetch(self, cursor: Any, sql: str) -> Sequence[Row]:
        """Spark fills in ${variables} even within a string, where the backslash then vanishes."""
        return [tuple(row) for row in super().fetch(cursor, sql.replace("${", "$\\{"))]

    def classify(self, error: Exception) -> Fault:
        message = workspace_of(self.source).without_token(str(error))
        if not isinstance(error, connector.ServerOperationError):
            first_line = message.strip().partition("\n")[0]
            return self.unreachable(first_line)
        named = re.search(r"\[([A-Z_.]+)\] ([^\[\n].*?)(?: SQLSTATE|$)", message, re.MULTILINE)
        if not named:
            return Fault(SourceError, message)
        name, said = named.groups()
        if "TIMEOUT" in name:
            return self.timed_out()
        may_quote_rows = not _ABOUT_THE_STATEMENT.fullmatch(name)
        return Fault(BadQuery, said, f" ({name})", may_quote_rows)
