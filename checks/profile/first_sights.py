"""Remembers what a partition was like at first, where it changed after it was first seen."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from tablewatch.checks.evidence import Evidence
from tablewatch.checks.measures import Cells
from tablewatch.checks.observations import Past
from tablewatch.checks.profile.history import Track
from tablewatch.checks.profile.signals import signals
from tablewatch.checks.profile.summaries import Summary
from tablewatch.checks.series.quantiles import Numbers

KEPT = 14


@lru_cache(maxsize=16_384)
def first_sight_of(summary: Summary) -> Summary:
    return replace(summary, at_first_sight=True)


def first_sights(summary: Summary, evidence: Evidence) -> Past:
    """The last partitions that have changed, as each was when it was first seen."""
    past, now = evidence.past[summary], evidence.measured[summary]
    changed = {
        span.label: past[span.label]
        for span in evidence.spans
        if span.label in past and _differ(past[span.label].cells, now[span])
    }
    known = changed | dict(evidence.past[first_sight_of(summary)])
    return {label: known[label] for label in sorted(known)[-KEPT:]}


def _differ(then: Cells, now: Cells) -> bool:
    """A cell that was not stored then is no change."""
    return then != now[: len(then)]


def values_at_first(track: Track, sights: Past) -> Numbers:
    """The track's known values in those sights, from the least up."""
    if not sights:
        return np.empty(0)
    then = signals(track.summary, [seen.cells for seen in sights.values()])
    metric, key = track.signal.metric, track.signal.key
    same = (each.values for each in then if (each.metric, each.key) == (metric, key))
    values = next(same, np.zeros(len(sights)))  # a value that none of them has gives no signal
    return np.sort(values[~np.isnan(values)])
