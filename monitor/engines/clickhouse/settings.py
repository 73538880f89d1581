"""Tables on a ClickHouse server."""

from typing import Literal, Self

from pydantic import model_validator

from tablewatch.checks.traits import DATABASE_READS, SourceTraits
from tablewatch.monitor.engines.server.settings import OneHostSource
from tablewatch.monitor.engines.source import RelativePath
from tablewatch.monitor.sql.dialects.clickhouse import ClickHouseDialect

HTTP_PORT, HTTPS_PORT = 8123, 8443


class ClickHouseSource(OneHostSource):
    """A ClickHouse server, reached through its HTTP interface."""

    type: Literal["clickhouse"]
    ca_file: RelativePath | None = None

    engine = "tablewatch.monitor.engines.clickhouse.engine:ClickHouseEngine"
    extra = "clickhouse"
    schemes = ("https", "http", "clickhouse")
    dialect = ClickHouseDialect()

    @model_validator(mode="after")
    def _has_a_plain_http_url(self) -> Self:
        """An option that was ignored could leave a connection less safe than it looks."""
        url = self.url_parts
        if url.query or not url.hostname:
            raise ValueError('write "url" as https://USER@HOST:PORT/DATABASE, with no options')
        if url.port in (9000, 9440) and url.scheme == "clickhouse":
            raise ValueError(f'"url" needs the HTTP port, usually {HTTPS_PORT} or {HTTP_PORT}')
        if self.ca_file and not self.uses_tls:
            raise ValueError('"ca_file" applies only when "url" starts with https://')
        return self

    @property
    def uses_tls(self) -> bool:
        """With `clickhouse://`, it does unless the port is that of plain HTTP."""
        url = self.url_parts
        return url.scheme == "https" or (url.scheme == "clickhouse" and url.port != HTTP_PORT)

    @property
    def traits(self) -> SourceTraits:  # type: ignore[override]  # it depends on the URL
        return SourceTraits(DATABASE_READS, self.database or "default", case_sensitive=True)
