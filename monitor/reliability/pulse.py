"""When a daemon first ran on this store, and when one last did."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection

from tablewatch.monitor.store import notes

_KEY = "reliability"


class Pulse(NamedTuple):
    """The first and the latest sign of life. The next daemon sees from it what was not watched."""

    first: datetime
    last: datetime


def read(connection: Connection) -> Pulse | None:
    note = notes.read(connection, _KEY)
    return Pulse(*map(datetime.fromisoformat, note)) if note else None


def write(connection: Connection, pulse: Pulse) -> None:
    notes.write(connection, _KEY, [each.isoformat() for each in pulse])
