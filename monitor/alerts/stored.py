"""Incidents, threads and messages as the store holds them: a JSON document each."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, TypeVar

from pydantic import TypeAdapter
from sqlalchemy import Connection, Table, Text, cast, select

from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.messages import Message, Thread
from tablewatch.monitor.store import schema

Entry = Incident | Thread | Message
T = TypeVar("T")
TABLES: dict[type, Table] = {
    Incident: schema.incidents,
    Thread: schema.threads,
    Message: schema.outbox,
}
_LARGE = 200_000
"""Characters. An incident of thousands of tables is too slow to parse for each view of a page."""
adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def read(connection: Connection, kind: type[T], *conditions: Any) -> list[T]:
    """Oldest first."""
    return [adapter(kind).validate_json(text) for text in _texts(connection, kind, *conditions)]


def view(connection: Connection, condition: Any) -> list[Incident]:
    """As `read`, for those who look again and again. Change only `findings` and `timeline`."""
    return [
        _shared_copy(text) if len(text) > _LARGE else adapter(Incident).validate_json(text)
        for text in _texts(connection, Incident, condition)
    ]


def document(value: object) -> Any:
    """The defaults are left out, which are a third of a large incident."""
    return adapter(type(value)).dump_python(
        value, mode="json", by_alias=True, exclude_defaults=True
    )


def row(entry: Entry) -> dict[str, Any]:
    """The document, and the fields that its table has as columns too."""
    names = (column.name for column in TABLES[type(entry)].columns if column.name != "document")
    return {name: getattr(entry, name) for name in names} | {"document": document(entry)}


def _texts(connection: Connection, kind: type, *conditions: Any) -> Iterable[str]:
    table = TABLES[kind]
    query = select(cast(table.c.document, Text)).where(*conditions).order_by(table.c.id)
    return connection.scalars(query)


def _shared_copy(text: str) -> Incident:
    shared = _parsed_once(text)
    return replace(shared, findings=dict(shared.findings), timeline=list(shared.timeline))


@lru_cache(4)
def _parsed_once(text: str) -> Incident:
    incident: Incident = adapter(Incident).validate_json(text)
    return incident
