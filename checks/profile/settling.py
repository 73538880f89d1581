"""Makes room for columns that settle: a new order has no `shipped_at` yet, and an old one has.

Ranges are learned from partitions that have settled, so the young ones stray. From the first pass
on, a column is presumed to settle if its name or its last partitions suggest it. Later passes see
whether partitions do change, and that overrules the presumption either way.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache

import numpy as np

from tablewatch.checks import names
from tablewatch.checks.disclosure import digest
from tablewatch.checks.evidence import Evidence
from tablewatch.checks.periods import END
from tablewatch.checks.profile.first_sights import first_sights, values_at_first
from tablewatch.checks.profile.history import History, Track
from tablewatch.checks.profile.signals import Metric
from tablewatch.checks.series.quantiles import Numbers, or_zero
from tablewatch.checks.series.rhythm import DAY
from tablewatch.checks.series.scales import Shares

YOUTH = 14 * DAY
"""No older partition is presumed to be settling."""
PATIENCE = 5 * DAY
"""A partition that has not changed for so long is not settling. It outlasts a long weekend."""
TIMES_NEEDED = 3
"""How many partitions it takes to show what young ones are like."""

# On the scale of shares, where 0.1 is from none to 1%, or from 50% to 60%.
_SLIGHT, _CLEAR = 0.07, 0.15
_UNFILLED = (Metric.NULLS, Metric.BLANKS, Metric.ZEROS)
_BY_PRODUCTS = (Metric.SHARE, Metric.LENGTH, Metric.MAGNITUDE, Metric.STUCK)
"""What moves in passing while a column fills in."""

_A_STATUS = re.compile(r"\b(status|state|stage|phase|step|outcome|result|resolution)\b")
_A_LATER_EVENT = re.compile(
    r"""\b(
    shipped|shipment|delivered|fulfill?ed|dispatched|picked|packed|arrived|returned|refund(ed)?
    |paid|settled|captured|invoiced|approved|confirmed|accepted|rejected|reviewed|verified
    |completed?|finished|ended|closed|resolved|resolution|cancell?ed|responded|answered|assigned
    |activated|converted|churned|tracking
    |(ship(ping)?|delivery|fulfill?ment|payment|completion|close|end|return)\ (at|on|date|time|ts)
    )\b""",
    re.VERBOSE,
)
_EARLY_STAGES = (
    "new, created, placed, ordered, open, draft, submitted, received, pending, waiting, queued, "
    "scheduled, started, running, active, processing, in progress, in review, authorized, "
    "confirmed, unpaid, paid, unfulfilled, packed, shipped, in transit"
)


def allowing_for_youth(history: History, evidence: Evidence) -> History:
    """Without the strays of partitions that are only young."""
    if not history.strays:
        return history
    youth = max(TIMES_NEEDED + 1, YOUTH // evidence.calendar.step)
    excess = {track: _excess(track, youth) for track in history.tracks if track.is_of_rows}
    draining = [track for track in _draining(excess) if not _is_final(track, evidence)]
    by_column = defaultdict(list)
    for track in excess:
        by_column[track.signal.column].append(excess[track])
    young = {track.signal.column: _unsettled(by_column[track.signal.column]) for track in draining}

    def is_presumed_young(track: Track, period: int) -> bool:
        age = len(track.labels) - 1 - period
        if age >= young.get(track.signal.column, 0):
            return False
        if track in draining:
            return True
        if track.signal.metric is Metric.SHARE and track.settled < 0.01:
            # A stage that rows pass through shows in more than one partition.
            return int(np.sum(excess[track] > _SLIGHT)) > 1 or _is_early_stage(track)
        return track.signal.metric in _BY_PRODUCTS

    strays, holds_until = [], END
    for track, period in history.strays:
        is_young = is_presumed_young(track, period) or _is_as_others_were(track, period, evidence)
        if is_young and (stalls_at := _stalls_at(track, period, evidence)) > evidence.at:
            holds_until = min(holds_until, stalls_at)
        else:
            strays.append((track, period))
    return history._replace(strays=strays, holds_until=holds_until)


def _excess(track: Track, youth: int) -> Numbers:
    """How far a share of rows is above its settled level in the young partitions, newest first."""
    scaled = Shares().scaled
    young = track.line[::-1][:youth]
    return or_zero(scaled(young) - scaled(np.array(track.settled)))


def _draining(excess: dict[Track, Numbers]) -> list[Track]:
    """The shares that look like those of rows which are not done yet."""
    raised = [
        track
        for track, own in excess.items()
        if track.signal.metric in (*_UNFILLED, Metric.SHARE) and own[0] > _CLEAR
    ]
    plain = [track for track in raised if _sounds_unfinished(track) or _is_a_ramp(excess[track])]

    def keeps_step(track: Track) -> bool:
        """As `carrier` is NULL in the very rows in which `shipped_at` is."""
        return any(np.allclose(track.line[-3:], each.line[-3:], atol=0.01) for each in plain)

    return [track for track in raised if track in plain or keeps_step(track)]


def _sounds_unfinished(track: Track) -> bool:
    is_later = bool(_A_LATER_EVENT.search(names.words_of(track.signal.column)))
    if track.signal.metric in _UNFILLED:
        return is_later
    is_a_no = track.signal.key in _digests("false, no, n, 0")
    return (is_later and is_a_no) or (_is_early_stage(track) and track.settled < 0.15)


def _is_early_stage(track: Track) -> bool:
    is_status = bool(_A_STATUS.search(names.words_of(track.signal.column)))
    return is_status and track.signal.key in _digests(_EARLY_STAGES)


@cache
def _digests(phrases: str) -> frozenset[int]:
    """Of each in its usual spellings, since a small table's values are not stored by name."""
    joined = (each.replace(" ", gap) for each in phrases.split(", ") for gap in " _-")
    cases = (str.lower, str.upper, str.title, str.capitalize)
    return frozenset(digest(case(each)) for each in joined for case in cases)


def _is_a_ramp(excess: Numbers) -> bool:
    """It fades with age, in three steps or more. A fault comes in one, or two if at midday."""
    falls = -np.diff(excess[: _unsettled([excess])], append=0)
    return bool(np.count_nonzero(falls > _SLIGHT) >= 3 and falls.min() > -_SLIGHT)


def _unsettled(excesses: Sequence[Numbers]) -> int:
    """For how many partitions, from the newest back, some share is off its settled level."""
    is_off = np.abs(excesses).max(axis=0) > _SLIGHT
    return int(np.append(is_off, False).argmin())


def _is_final(track: Track, evidence: Evidence) -> bool:
    """Whether enough partitions have been watched from their start, and none began like this."""
    past, newest = evidence.past[track.summary], track.labels[-1]
    began = min((seen.first_seen for seen in past.values()), default=0)
    watched = sum(seen.first_seen > began and label != newest for label, seen in past.items())
    at_first = values_at_first(track, first_sights(track.summary, evidence))
    has_drained = at_first.size and track.distance(at_first[-1], track.settled) > _CLEAR
    return watched >= TIMES_NEEDED and not has_drained


def _stalls_at(track: Track, period: int, evidence: Evidence) -> datetime:
    """When a partition will have been unchanged for too long. Never, once it has changed."""
    label = track.labels[period]
    if label in first_sights(track.summary, evidence):
        return END
    seen = evidence.past[track.summary].get(label)
    first_seen = datetime.fromtimestamp(seen.first_seen, UTC) if seen else evidence.at
    return first_seen + max(PATIENCE, 2 * evidence.calendar.step)


def _is_as_others_were(track: Track, period: int, evidence: Evidence) -> bool:
    """Whether a value that strayed is no further out than other partitions were at first."""
    sights = dict(first_sights(track.summary, evidence))
    sights.pop(track.labels[period], None)
    young = values_at_first(track, sights)
    if len(young) < TIMES_NEEDED:
        return False
    value, expected = track.values[period], track.learned.expected[track.row, period]
    habit = young[-TIMES_NEEDED] if value > expected else young[TIMES_NEEDED - 1]
    is_same_side = (habit > expected) == (value > expected)
    reach = 1.5 * track.distance(habit, expected)
    return bool(is_same_side and track.distance(value, expected) <= reach)
