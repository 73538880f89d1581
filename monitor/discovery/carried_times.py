"""Finds the models whose load time is copied from their raw rows, and so comes before their own."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from tablewatch.checks.layers import RAW, layer
from tablewatch.monitor.discovery.inferred import Inferred


def carriers(tables: Mapping[str, Inferred]) -> Iterator[tuple[str, Inferred]]:
    """Each shares a load time with a table of an earlier layer. A view is no later than that."""
    by_load = defaultdict(list)
    for name, inferred in tables.items():
        if inferred.last_load:
            by_load[inferred.last_load].append(name)
    for alike in by_load.values():
        earliest = min(map(_stage, alike))
        for name in alike:
            inferred = tables[name]
            if _stage(name) > earliest and inferred.settings.get("kind") != "view":
                reason = "an earlier layer has the same load times"
                yield name, inferred.with_setting("carries_loaded_at", True, reason)


def _stage(table: str) -> float:
    """A name with no layer may be a source of any model, or a model of raw rows."""
    found = layer(table)
    return RAW + 0.5 if found is None else found
