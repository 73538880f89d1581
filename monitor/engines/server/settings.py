"""The settings that every SQL server has."""

import re
from typing import ClassVar, NamedTuple, Self
from urllib.parse import SplitResult, unquote, urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from tablewatch.monitor.engines.source import Source


class ServerSource(Source):
    """The settings of a SQL server. Keep each credential, and a URL, in a `SecretStr`."""

    concurrency: int = Field(4, ge=1, le=64)
    """The most statements, and so the most connections, at once."""

    @property
    def slots(self) -> int:
        return self.concurrency

    def without_secrets(self, message: str) -> str:
        """A driver's message, less each secret setting and the password of any that is a URL."""
        secrets = set()
        for _, value in self:
            if isinstance(value, SecretStr):
                secret = value.get_secret_value().strip()
                passwords = _passwords_in(secret)
                secrets |= {secret, *passwords, *map(unquote, passwords)}
        for secret in sorted(secrets - {""}, key=len, reverse=True):
            message = message.replace(secret, "***")
        return message


def _passwords_in(url: str) -> list[str]:
    login = url.partition("://")[2].rpartition("@")[0]
    return [login.partition(":")[2], *re.findall(r"[?&]\w*password=([^&]*)", url)]


class UrlSource(ServerSource):
    """The settings of a server that one URL describes."""

    url: SecretStr
    password: SecretStr | None = None
    """Used in place of the URL's, and needs no escaping."""

    schemes: ClassVar[tuple[str, ...]]

    @field_validator("url")
    @classmethod
    def _is_well_formed(cls, url: SecretStr) -> SecretStr:
        scheme, _, rest = url.get_secret_value().partition("://")
        if scheme not in cls.schemes:
            raise ValueError(f"write it as {cls.schemes[0]}://USER@HOST:PORT/DATABASE")
        # A driver would take part of such a password for the host, and repeat it in its errors.
        if re.match(r"[^@/]*:[^@]*[/?#][^=]*@|[^/]*@[^/]*@", rest):
            raise ValueError('percent-encode the password in the URL, or move it to "password"')
        return url

    @property
    def database(self) -> str:
        """Empty if the URL names none."""
        path = re.match(r"\w+://[^/?]*/([^?]*)", self.url.get_secret_value())
        return unquote(path[1]) if path else ""


class Login(NamedTuple):
    """Where to connect, and as whom. What the settings leave out is None."""

    host: str | None
    port: int | None
    user: str | None
    password: str


class OneHostSource(UrlSource):
    """The settings of a server whose library takes a URL's parts, and not the URL."""

    @model_validator(mode="after")
    def _has_a_sound_port(self) -> Self:
        try:
            _ = self.url_parts.port
        except ValueError:
            raise ValueError('the port in "url" must be a number up to 65535') from None
        return self

    @property
    def url_parts(self) -> SplitResult:
        return urlsplit(self.url.get_secret_value())

    @property
    def login(self) -> Login:
        url = self.url_parts
        own = self.password.get_secret_value() if self.password else ""
        user = unquote(url.username) if url.username else None
        return Login(url.hostname, url.port, user, own or unquote(url.password or ""))
