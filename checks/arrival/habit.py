"""Learns how long something usually takes, and when it is overdue. Lengths are in seconds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import ceil, sqrt
from statistics import fmean, median, median_low
from typing import NamedTuple

FEWEST_SAMPLES = 5
BUILD_TIME = 3 * 3_600
"""What a model gets after the load time that it carries, where its own time is not known."""
_MARGIN = 55 * 60
_FENCE = 65 * 60
"""Passes an hour apart see one habit at two times, and neither is an outage."""
_MOST_OUTAGES = 0.25
"""What is late more often than this is not having outages: it wanders."""


class Habit(NamedTuple):
    """The waits that are normal for something."""

    earliest: float
    usual: float
    """Nine waits in ten are over by then."""
    overdue: float


class Sample(NamedTuple):
    """One wait."""

    length: float
    slot: int
    """Its weekday, or its hour of the day, which may have a habit of its own."""
    common: bool = True
    """False if it can tell only about its slot, since it ended together with a later wait."""


def learn_habits(samples: Sequence[Sample]) -> Mapping[int, Habit]:
    """By slot, from samples that are oldest first. A slot that is left out is not yet known."""
    samples = _since_last_move(samples)
    common = [sample for sample in samples if sample.common]
    if len(common) < FEWEST_SAMPLES:
        return {}
    by_slot = defaultdict(list)
    for sample in samples:
        by_slot[sample.slot].append(sample.length)
    middle, fence = _middle_and_fence([sample.length for sample in common])
    apart = {slot for slot, own in by_slot.items() if abs(_typical(own) - middle) > fence}
    general = _habit([each.length for each in common if each.slot not in apart] or [middle])
    habits = dict.fromkeys(by_slot, general)
    for slot in apart:
        own = _habit(by_slot[slot])
        overdue = max(own.overdue, own.usual + general.overdue - general.usual)
        is_sure = len(by_slot[slot]) >= FEWEST_SAMPLES
        habits[slot] = own._replace(overdue=overdue if is_sure else max(overdue, general.overdue))
    return habits


def _habit(lengths: Sequence[float]) -> Habit:
    kept = sorted(_without_outages(lengths))
    mean, usual = fmean(kept), kept[ceil(0.9 * len(kept)) - 1]
    deviation = sqrt(fmean([(length - mean) ** 2 for length in kept]))
    # A few samples understate how far a habit wanders.
    room = (4 + 16 / len(kept)) * deviation + _MARGIN / 2
    return Habit(kept[len(kept) // 10], usual, max(usual + _MARGIN, mean + room))


def _without_outages(lengths: Sequence[float]) -> Sequence[float]:
    middle, fence = _middle_and_fence(lengths)
    kept = [length for length in lengths if abs(length - middle) <= fence]
    outages = len(lengths) - len(kept)
    is_one_of_several = outages == 1 and len(lengths) > 2
    return kept if is_one_of_several or outages <= _MOST_OUTAGES * len(lengths) else lengths


def _since_last_move(samples: Sequence[Sample]) -> Sequence[Sample]:
    """A job that has kept to another time for five runs on end has been moved."""
    common = [number for number, sample in enumerate(samples) if sample.common]
    if len(common) < 2 * FEWEST_SAMPLES:
        return samples
    lengths = [samples[number].length for number in common]
    middle, fence = _middle_and_fence(lengths[:-FEWEST_SAMPLES])
    last_usual = max(n for n, length in enumerate(lengths) if abs(length - middle) <= fence)
    has_moved = len(lengths[last_usual + 1 :]) >= FEWEST_SAMPLES
    return samples[common[last_usual] + 1 :] if has_moved else samples


def _typical(lengths: Sequence[float]) -> float:
    return median_low(lengths) if len(lengths) > 2 else lengths[-1]


def _middle_and_fence(lengths: Sequence[float]) -> tuple[float, float]:
    """The median, and how far from it a length is out of the ordinary."""
    middle = median_low(lengths)
    return middle, max(_FENCE, 7 * median(abs(length - middle) for length in lengths))
