"""Small JSON documents that the daemon keeps for itself, and which belong to no source."""

from typing import Any

from sqlalchemy import Connection, select

from tablewatch.monitor.store.database import upsert
from tablewatch.monitor.store.schema import notes


def read(connection: Connection, key: str) -> Any:
    """None if there is no such note."""
    return connection.scalar(select(notes.c.note).filter_by(source="", key=key))


def write(connection: Connection, key: str, note: object) -> None:
    upsert(connection, notes, [{"source": "", "key": key, "note": note}])
