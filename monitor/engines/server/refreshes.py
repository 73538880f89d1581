"""Tells how far a materialized view is behind, on a server that records no refresh."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from tablewatch.checks.evidence import Refresh
from tablewatch.checks.periods import from_millis, to_millis
from tablewatch.monitor.engines.layout import digest
from tablewatch.monitor.engines.source import EngineState

UNKNOWN_INTERVAL = timedelta(hours=12)
"""Freshness allows three intervals, so a view that is refreshed daily raises no alarm."""
_FEWEST_REFRESHES, _MOST_REFRESHES = 4, 30
_SETTLING = timedelta(minutes=1)
"""A signal that lags may report, this long after a refresh, a write that came before it."""


class _Seen(NamedTuple):
    """What has been observed of a view. Times are in milliseconds."""

    version: str
    era: str
    bases: str | None
    """The signal of its tables when it was level with them. None until that has settled."""
    since: int
    """When this version was first seen."""
    refreshes: list[int]
    behind_since: int | None


def observe_refreshes(
    views: Mapping[str, tuple[str, object]],
    era: str,
    lagging: bool,
    at: datetime,
    state: EngineState,
) -> dict[str, Refresh]:
    """Each view gives its version, which moves with a refresh, and the signal of its tables.

    Signals compare only within one `era`. A view is left out until either of its own has moved.
    """
    keys = {name: f"refreshes {name}" for name in views}
    before = state.get(list(keys.values())) if views else {}
    known, changes = {}, {}
    for name, (version, bases) in views.items():
        last = _Seen(*before[keys[name]]) if keys[name] in before else None
        seen = _next(last, version, era, digest(bases), lagging, at)
        if seen != last:
            changes[keys[name]] = seen
        if seen.refreshes or seen.behind_since:
            behind_since = from_millis(seen.behind_since) if seen.behind_since else None
            known[name] = Refresh(True, from_millis(seen.since), behind_since, _interval(seen))
    if changes:
        state.put(changes)
    return known


def _next(
    last: _Seen | None, version: str, era: str, bases: str, lagging: bool, at: datetime
) -> _Seen:
    now = to_millis(at)
    if last is None or last.version != version:
        refreshes = [*last.refreshes, now][-_MOST_REFRESHES:] if last else []
        return _Seen(version, era, None if lagging else bases, now, refreshes, None)
    if last.bases is None and lagging and abs(at - from_millis(last.since)) < _SETTLING:
        return last
    if last.bases is None or last.era != era:
        return last._replace(era=era, bases=bases)
    return last if last.bases == bases else last._replace(behind_since=last.behind_since or now)


def _interval(seen: _Seen) -> timedelta:
    if len(seen.refreshes) < _FEWEST_REFRESHES:
        return UNKNOWN_INTERVAL
    return timedelta(milliseconds=max(b - a for a, b in pairwise(seen.refreshes)))
