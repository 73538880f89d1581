"""The errors that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Bad usage or configuration. A command prints it and exits with status 2."""


class SourceError(Exception):
    """A table could not be read. The message becomes its checks' `error` result."""


class BadQuery(SourceError):
    """The engine rejected a statement, so some of its measures may still work alone."""


class Unreachable(SourceError):
    """The whole source is out of reach."""


@contextmanager
def missing_extra(extra: str, error: type[Exception] = Unreachable) -> Iterator[None]:
    """Surrounds the import of an optional library."""
    try:
        yield
    except ImportError as cause:
        raise error(
            f'{cause.name} is not installed: install tablewatch with its "{extra}" extra'
        ) from None
