"""Works out a first configuration for a source's tables."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from checks import names
from checks.periods import ALL, UNDATED, Period, to_wall
from checks.table import Table, default_checks
from monitor import inference
from monitor.discovery import matches
from monitor.engines.engine import Engine
from monitor.engines.layout import Layout
from monitor.errors import SourceError
from monitor.setup.cadence import cadence, is_sporadic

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
                entry = {"name": name, "source": source, **inference.infer(name, layout)}
                keyed = [check for check in entry.pop("checks", ()) if isinstance(check, dict)]
                with suppress(SourceError):  # its checks will report a table that cannot be read
                    _find_partition(engine, entry, layout, at)
                    keyed = keyed or _find_key(engine, entry, layout)
                checks = [*default_checks(entry["kind"], "partition" in entry), *keyed]
                entries.append({**entry, "checks": checks})
            advance(1)
    return entries, skipped


def _find_partition(engine: Engine[Any], entry: Entry, layout: Layout, at: datetime) -> None:
    if entry["kind"] == "live":
        return
    if layout.partition and "partition" in entry:
        table = Table.model_validate(entry)
        stored = engine.outline([table], at)[table.name]
        pieces = stored.pieces if isinstance(stored, Layout) else ()
        spans = {piece.span for piece in pieces} - {ALL, UNDATED}
        _set_cadence(entry, sorted(to_wall(span.start, table.timezone) for span in spans), at)
    if engine.remote or layout.partition:
        return
    from monitor.setup import profile

    named = entry.pop("partition", None)
    for partition in filter(None, [named, *profile.time_columns(engine, layout)]):
        trial = {**entry, "partition": dict(partition)}
        with suppress(SourceError):
            days = profile.days(engine, Table.model_validate(trial), layout, at)
            regular = _set_cadence(trial, days, at)
            # A telling name is enough for a young table, but not for one that skips days at will.
            if regular or (partition is named and not is_sporadic([d.date() for d in days])):
                entry["partition"] = trial["partition"]
                return


def _find_key(engine: Engine[Any], entry: Entry, layout: Layout) -> list[Entry]:
    if engine.remote or entry["kind"] == "live":
        return []
    from monitor.setup import keys  # loads NumPy

    key = keys.find(engine, Table.model_validate(entry), layout)
    return [{"type": "duplicates", "key": list(map(names.join, key))}] if key else []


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
