"""Tables on a MySQL or MariaDB server."""

from typing import Literal, Self
from urllib.parse import parse_qsl

from pydantic import model_validator

from tablewatch.checks.traits import DATABASE_READS, SourceTraits
from tablewatch.checks.wording import suggestion
from tablewatch.monitor.engines.server.settings import OneHostSource
from tablewatch.monitor.sql.dialects.mysql import MySQLDialect

_OPTIONS = ("ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "socket")
_SSL_MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")


class MySQLSource(OneHostSource):
    """A MySQL or MariaDB server. The URL's options are those of MySQL's own clients."""

    type: Literal["mysql"]

    engine = "tablewatch.monitor.engines.mysql.engine:MySQLEngine"
    extra = "mysql"
    schemes = ("mysql", "mariadb")
    dialect = MySQLDialect()

    @model_validator(mode="after")
    def _has_known_options(self) -> Self:
        """A misspelt option must not leave a connection unverified."""
        for name in self.options:
            if name not in _OPTIONS:
                hint = suggestion(name, _OPTIONS) or f": use {', '.join(_OPTIONS)}"
                raise ValueError(f'"url" has the unknown option "{name}"{hint}')
        if self.ssl_mode not in _SSL_MODES:
            raise ValueError(f'"ssl-mode" in "url" must be one of {", ".join(_SSL_MODES)}')
        return self

    @property
    def traits(self) -> SourceTraits:  # type: ignore[override]  # it depends on the URL
        return SourceTraits(DATABASE_READS, default_schema=self.database or None)

    @property
    def options(self) -> dict[str, str]:
        query = parse_qsl(self.url_parts.query, keep_blank_values=True)
        return {name.lower().replace("_", "-"): value for name, value in query}

    @property
    def ssl_mode(self) -> str:
        implied = "VERIFY_CA" if "ssl-ca" in self.options else "PREFERRED"
        return self.options.get("ssl-mode", implied).upper().replace("-", "_")
