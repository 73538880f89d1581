"""What every receiver has."""

import re
from abc import abstractmethod
from datetime import datetime, timedelta
from typing import Annotated, ClassVar

from pydantic import AfterValidator, SecretStr

from tablewatch.checks.fields import Model, secret_like
from tablewatch.monitor.alerts.messages import Message, Receipt

TIMEOUT = 30.0
"""Seconds to wait for a receiver that has not been slow."""


_URL = r"(?!.*[<>|])https?://(?![/:])[!-~]+"
"""Slack's markup gives the three characters a meaning."""
_NO_URL = "must be an http:// or https:// URL"


def _url(url: str) -> str:
    if not re.fullmatch(_URL, url):
        raise ValueError(_NO_URL)
    return url


Url = Annotated[str, AfterValidator(_url)]
SecretUrl = Annotated[SecretStr, secret_like(_URL, _NO_URL)]


class Receiver(Model):
    """A service that alerts go to: its settings, and how one message is sent there."""

    type: str

    routed: ClassVar[bool] = True
    """Routes choose what it hears. If not, it is kept up to date on every incident."""
    chat: ClassVar[bool] = False
    """People read it as a feed: a storm is grouped, and digests go there."""
    named_channels: ClassVar[bool] = False
    """Routes may name its channels."""
    pace: ClassVar[timedelta] = timedelta(0)
    """The least time between two messages to one channel."""

    @property
    def channels(self) -> list[str]:
        """Where a message goes if no route names a channel."""
        return [""]

    def reaches(self, channel: str) -> bool:
        return self.named_channels or channel in self.channels

    def wants(self, message: Message, first: Receipt | None) -> bool:
        """False if the message is of no use here. Few services can edit."""
        return message.kind != "edit"

    @abstractmethod
    def send(
        self, message: Message, first: Receipt | None, now: datetime, timeout: float
    ) -> Receipt | None:
        """Makes one try, and raises `Undelivered` unless the service says that it took the message.

        `first` is what this returned for the first message of the thread. Several channels may
        call at once.
        """


class Preview(Receiver):
    """The stand-in for Slack where none is configured. Only the status page shows its messages."""

    type: str = "preview"
    chat = named_channels = True

    def wants(self, message: Message, first: Receipt | None) -> bool:
        return True

    def send(self, message: Message, first: Receipt | None, now: datetime, timeout: float) -> None:
        pass
