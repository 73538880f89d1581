"""Stored incidents, for those who only look at them, and do so again and again."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, Text, cast, select

from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.store.schema import incidents

_LARGE = 200_000
"""Characters. An incident of thousands of tables takes longer to parse than a page may take."""


def view(connection: Connection, condition: Any) -> list[Incident]:
    """Oldest first. Only `findings` and `timeline` may be changed: the rest may be shared."""
    query = select(cast(incidents.c.document, Text)).where(condition).order_by(incidents.c.id)
    parsed = (
        _parse_once(text) if len(text) > _LARGE else _parse(text)
        for text in connection.scalars(query)
    )
    return [
        replace(each, findings=dict(each.findings), timeline=list(each.timeline)) for each in parsed
    ]


_parse = TypeAdapter(Incident).validate_json
_parse_once = lru_cache(4)(_parse)
