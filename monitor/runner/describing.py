"""The first stage of a pass: asks a source what it knows of some tables."""

from collections.abc import Sequence
from datetime import datetime
from enum import Enum, auto
from typing import Any

from tablewatch.checks import names
from tablewatch.checks.table import Table
from tablewatch.monitor.engines.engine import Costs, Engine, Layouts
from tablewatch.monitor.model.errors import SourceError


class Look(Enum):
    """How closely a pass looks at a source."""

    FRESH = auto()
    """It sees the very latest commit."""
    ROUTINE = auto()
    """It is a turn of the daemon, so a source may put off reading a change."""
    FREE = auto()
    """It asks for nothing that is billed."""


def describe(
    engine: Engine[Any], tables: Sequence[Table], at: datetime, look: Look, costs: Costs
) -> Layouts:
    """A layout or an error for each table. Raises SourceError if there is none for any."""
    real = [table for table in tables if not names.is_glob(table.name)]
    match look:
        case Look.FRESH:
            layouts = engine.describe(real, at, costs)
        case Look.ROUTINE:
            layouts = engine.poll(real, at, costs)
        case Look.FREE:
            layouts = engine.forecast(real, at)
    for table in tables:
        if table.name not in layouts:
            layouts[table.name] = _why_unmatched(engine, table.name)
        elif table.partition and table.partition.ready_flag and not engine.sees_flags:
            layouts[table.name] = SourceError(
                f'a source of type {engine.source.type} has no flag files: remove "ready_flag"'
            )
    return layouts


def _why_unmatched(engine: Engine[Any], glob: str) -> SourceError:
    try:
        engine.names(glob)
    except SourceError as error:
        return error
    return SourceError("no table matches this glob")
