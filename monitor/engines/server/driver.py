"""What tablewatch must be told about a server's DB-API library."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from tablewatch.monitor.engines.backoff import TimedOut
from tablewatch.monitor.engines.engine import Row
from tablewatch.monitor.engines.server.settings import ServerSource
from tablewatch.monitor.model.errors import Busy, SourceError, Unreachable

S = TypeVar("S", bound=ServerSource)
TAG = "tablewatch"
"""Marks every query, so that a server's operators can find, limit and price them."""
CONNECT_SECONDS = 10
LOCK_SECONDS = 5
"""How long a statement waits for a table that a writer has locked."""


class Fault(NamedTuple):
    """What a driver's error means."""

    kind: type[SourceError]
    """`Unreachable` if no table can be read, or the connection is lost. `BadQuery` if only part of
    the statement may be at fault. `Busy` if a writer has the table, and `Overlapped` if it is worth
    trying again at once. Otherwise `SourceError`, which spoils the one table."""
    message: str
    note: str = ""
    """Our own words, and the error's code. They are added to the message as they are."""
    may_quote_rows: bool = True
    """Unless the error is known to quote none, whatever may be a value is cut from the message."""


def is_lost(error: BaseException | None) -> bool:
    """Whether the server is out of reach, and not just a table in a writer's hands."""
    return isinstance(error, Unreachable) and not isinstance(error, Busy)


class Driver(ABC, Generic[S]):
    """How to connect to one kind of server, stop its statements and understand its errors."""

    errors: ClassVar[tuple[type[Exception], ...]]
    """What the library raises."""
    server: ClassVar[str] = "the server"
    """Its name, for messages."""

    def __init__(self, source: S) -> None:
        self.source = source

    @abstractmethod
    def connect(self) -> Any:
        """A connection that is in UTC, commits by itself and carries `TAG`.

        Where the server allows, it is read-only, and has time limits on statements and locks.
        """

    @abstractmethod
    def classify(self, error: Exception) -> Fault: ...

    def unreachable(self, reason: str) -> Fault:
        return Fault(Unreachable, f"cannot query {self.server}: {reason}", may_quote_rows=False)

    def timed_out(self) -> Fault:
        return Fault(TimedOut, self.source.timeout_message, may_quote_rows=False)

    def locked(self) -> Fault:
        message = f"a writer has kept the table locked for {LOCK_SECONDS} s"
        return Fault(Busy, message, may_quote_rows=False)

    def fetch(self, cursor: Any, sql: str) -> Sequence[Row]:
        cursor.execute(sql)
        rows: Sequence[Row] = cursor.fetchall()
        return rows

    def interrupt(self, connection: Any, cursor: Any) -> None:
        """Asks the server to stop a statement. It is called from another thread, maybe again."""
        cursor.cancel()

    def waiters_sql(self, connection: Any) -> str | None:
        """A query that has a row while a writer waits for the statement on `connection`."""
        return None
