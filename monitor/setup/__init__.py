"""Works out a first configuration for a source's tables."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from checks import names
from checks.periods import ALL, UNDATED, Period, to_wall
from checks.table import DEFAULT_CHECKS, Table
from monitor import inference
from monitor.discovery import matches
from monitor.engines.engine import Engine
from monitor.engines.layout import Layout
from monitor.errors import SourceError
from monitor.setup.cadence import cadence

Entry = dict[str, Any]


def find(engine: Engine[Any], globs: Sequence[str]) -> list[str]:
    found = (name for glob in globs for name in engine.names(glob) if matches(name, glob))
    return list(dict.fromkeys(found))


def propose(
    engine: Engine[Any],
    source: str,
    found: list[str],
    at: datetime,
    advance: Callable[[float], None],
) -> tuple[list[Entry], dict[str, SourceError]]:
    """An entry for each table that can be read, and the cause for each that cannot.

    Only an engine that costs nothing to read has its data looked at.
    """
    entries, skipped = [], {}
    with engine.connected():
        layouts = engine.outline([Table(name=name, source=source) for name in found], at)
        for name, layout in layouts.items():
            if isinstance(layout, SourceError):
                skipped[name] = layout
            else:
                entries.append({"name": name, "source": source, **inference.infer(name, layout)})
                with suppress(SourceError):  # its checks will report a table that cannot be read
                    _refine(engine, entries[-1], layout, at)
                entries[-1]["checks"] = entries[-1].pop("checks", list(DEFAULT_CHECKS))
                if "partition" not in entries[-1]:  # it would only repeat zero_rows
                    entries[-1]["checks"].remove("freshness")
            advance(1)
    return entries, skipped


def _refine(engine: Engine[Any], entry: Entry, layout: Layout, at: datetime) -> None:
    if entry["kind"] == "live":
        return
    if layout.partition and "partition" in entry:
        table = Table.model_validate(entry)
        stored = engine.outline([table], at)[table.name]
        pieces = stored.pieces if isinstance(stored, Layout) else ()
        spans = {piece.span for piece in pieces} - {ALL, UNDATED}
        _set_cadence(entry, sorted(to_wall(span.start, table.timezone) for span in spans), at)
    if engine.remote:
        return
    from monitor.setup import profile  # loads NumPy

    if not layout.partition:
        named = entry.pop("partition", None)
        for partition in filter(None, [named, *profile.time_columns(engine, layout)]):
            trial = {**entry, "partition": dict(partition)}
            with suppress(SourceError):
                days = profile.days(engine, Table.model_validate(trial), layout, at)
                if _set_cadence(trial, days, at) or partition is named:
                    entry["partition"] = trial["partition"]
                    break
    if "checks" not in entry and (
        key := profile.key(engine, Table.model_validate(entry), layout, at)
    ):
        entry["checks"] = [
            *DEFAULT_CHECKS,
            {"type": "duplicates", "key": list(map(names.join, key))},
        ]


def _set_cadence(entry: Entry, starts: list[datetime], at: datetime) -> bool:
    """Fits the partition setting to the periods that have data, and says if they are regular."""
    partition = entry["partition"]
    starts = [start for start in starts if start <= at.replace(tzinfo=None)]
    every = partition.get("every", "day")
    found = cadence([start.date() for start in starts]) if every == "day" else None
    partition |= found or {"every": every}
    if starts:
        partition["start"] = Period(partition["every"]).label(starts[0])
    partition["due_after"] = inference.due_after(partition["every"], entry["kind"])
    return found is not None or (every != "day" and len(starts) > 2)
