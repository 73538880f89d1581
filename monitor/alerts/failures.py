"""How a delivery fails. The text of these is logged and shown, so it holds no secret."""

from collections.abc import Mapping
from datetime import timedelta

_LONGEST_WAIT = 3_600


class Undelivered(Exception):
    """Worth trying again."""


class Throttled(Undelivered):
    def __init__(self, headers: Mapping[str, str]) -> None:
        super().__init__("rate limited")
        asked = {name.lower(): value for name, value in headers.items()}.get("retry-after", "")
        self.wait = timedelta(seconds=min(int(asked), _LONGEST_WAIT) if asked.isdecimal() else 1)


class Refused(Undelivered):
    """Someone has to fix a setting first."""


def failure_of(status: int, headers: Mapping[str, str]) -> Undelivered:
    if status == 429:
        return Throttled(headers)
    return (Undelivered if status >= 500 or status == 408 else Refused)(f"HTTP {status}")


def unreachable(error: Exception) -> Undelivered:
    """A library's own message may quote the URL."""
    cause = getattr(error, "reason", error)
    return Undelivered(f"no answer ({type(cause).__name__})")
