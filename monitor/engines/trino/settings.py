"""Tables in a Trino catalog."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from tablewatch.checks.fields import Model, Text
from tablewatch.monitor.engines.server.settings import ServerSource
from tablewatch.monitor.engines.source import RelativePath
from tablewatch.monitor.sql.dialects.trino import TrinoDialect

_TLS_PORTS = (443, 8443)


def _bare(host: str) -> str:
    if set(host) & set("/@?# ") or host.count(":") == 1:
        raise ValueError('write only the name or address; "port" and "tls" are separate keys')
    return host.strip("[]")


class Certificate(Model):
    """The client's certificate, for mutual TLS."""

    file: RelativePath
    key_file: RelativePath


class Kerberos(Model):
    """The names for a Kerberos login."""

    service: Text = "trino"
    principal: Text | None = None


class TrinoSource(ServerSource):
    """One catalog of a Trino cluster."""

    type: Literal["trino"]
    host: Annotated[Text, AfterValidator(_bare)]
    port: int = Field(443, ge=1, le=65_535)
    user: Text = "tablewatch"
    catalog: Text
    tls: bool | None = None
    ca_file: RelativePath | None = None
    password: SecretStr | None = None
    token: SecretStr | None = None
    certificate: Certificate | None = None
    kerberos: Kerberos | None = None
    session_properties: dict[str, str | int | bool] = Field(default_factory=dict)

    engine = "tablewatch.monitor.engines.trino.engine:TrinoEngine"
    extra = "trino"
    dialect = TrinoDialect()

    @model_validator(mode="after")
    def _keeps_credentials_safe(self) -> Self:
        if len(given := self._credentials) > 1:
            raise ValueError(f'set either "{given[0]}" or "{given[1]}"')
        if given and self.tls is False:
            raise ValueError(f'"{given[0]}" is never sent over plain HTTP: remove "tls: false"')
        return self

    @property
    def encrypted(self) -> bool:
        implied = bool(self._credentials or self.ca_file) or self.port in _TLS_PORTS
        return implied if self.tls is None else self.tls

    @property
    def _credentials(self) -> list[str]:
        keys = ("password", "token", "certificate", "kerberos")
        return [key for key in keys if getattr(self, key) is not None]
