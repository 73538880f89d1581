"""The `auth` setting."""

import hmac
from ipaddress import IPv6Address, ip_address
from typing import Annotated, Self

from pydantic import Field, IPvAnyNetwork, SecretStr, model_validator

from tablewatch.checks.fields import CommaListed, Model, Text, secret_like

_Token = Annotated[
    SecretStr, secret_like("[ -~]+", 'must be ASCII text, such as "openssl rand -hex 32" prints')
]


class AuthSettings(Model):
    """The ways in which a request can prove who sent it."""

    tokens: dict[Text, _Token] = Field(default_factory=dict)
    """By the author's name."""
    proxy_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")] | None = None
    trusted_proxies: Annotated[tuple[IPvAnyNetwork, ...], CommaListed] = ()
    required_to_read: bool = False
    """The pages, the API and the metrics need an author too. The probes never do."""
    posts_per_minute: Annotated[int, Field(ge=1)] = 1_200
    """For each author."""

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if bool(self.proxy_header) != bool(self.trusted_proxies):
            raise ValueError(
                'set "proxy_header" and "trusted_proxies" together: anyone can send a header'
            )
        if self.required_to_read and not self.configured:
            raise ValueError('"required_to_read" needs "tokens" or a "proxy_header"')
        if len(set(self.tokens.values())) < len(self.tokens):
            raise ValueError("two authors share a token: give each its own")
        return self

    @property
    def configured(self) -> bool:
        return bool(self.tokens or self.proxy_header)

    def holder_of(self, token: str) -> str | None:
        for author, own in self.tokens.items():
            if hmac.compare_digest(own.get_secret_value().encode(), token.encode()):
                return author
        return None

    def trusts(self, peer: str) -> bool:
        """Whether a connection from this address comes from one of the trusted proxies."""
        address = ip_address(peer)
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        return any(address in network for network in self.trusted_proxies)
