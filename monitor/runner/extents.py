"""Which spans of a table one pass judges, and which each measure is taken over."""

from bisect import bisect_left
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

from tablewatch.checks.calendar import Calendar, DuePartitions
from tablewatch.checks.measures import Extent
from tablewatch.checks.periods import ALL, END, UNDATED, Span, from_wall, to_wall
from tablewatch.monitor.engines.layout import Layout

_STRETCH = 256
_STRETCHES = 16
"""Before a baseline's history, rows are looked for in this many stretches of so many periods."""
_FIRST_YEAR = 1970


class Extents:
    """A table's spans as of one time, less those that are accepted or await their ready flag."""

    def __init__(
        self, due_partitions: DuePartitions, layout: Layout, at: datetime, accepted: set[str]
    ) -> None:
        self._due, self._layout, self._at = due_partitions, layout, at
        self._calendar, self._accepted = due_partitions.calendar, accepted
        self.judged = tuple(span for span in due_partitions.spans if span.label not in accepted)
        self.unflagged: tuple[Span, ...] = ()
        if self._calendar.partition and self._calendar.partition.ready_flag:
            self.unflagged = tuple(span for span in self.judged if awaits_flag(layout, span))
            flagged = (span for span in self.judged if span not in self.unflagged)
            self.judged = (*flagged, *self._kept(flagged_early(due_partitions, layout, at)))

    @property
    def judged_from(self) -> datetime:
        return self.judged[0].start if self.judged else END

    def of(self, extent: Extent) -> tuple[Span, ...]:
        judged = self.judged
        if extent is Extent.TABLE or self._calendar.partition is None:
            return (ALL,) if judged or extent is not Extent.DUE else ()
        match extent:
            case Extent.UNDATED:
                return () if self._due.single else (UNDATED,)
            case Extent.WINDOW:
                return (Span(judged[0].start, judged[-1].end),) if judged else ()
            case Extent.PAST if self._calendar.window:
                whole = replace(self._calendar, window=None)
                return self._kept(whole.due_partitions(self._at, self._layout.expiry).history_spans)
            case Extent.HISTORY | Extent.PAST if judged == self._due.spans and not self._accepted:
                return self._due.history_spans
            case Extent.HISTORY | Extent.PAST:
                return tuple(sorted({*self._kept(self._due.history_spans), *judged}))
            # With a ready flag, rows that are still being loaded are not news.
            case Extent.RECENT if not self._calendar.spec.ready_flag:
                return self._due.recent
        return judged

    def before(self, span: Span, seen: Collection[str]) -> tuple[Span, ...]:
        """What comes before a partition: long stretches with no label, which are cheap to find
        empty, and the partitions of those in which one of the labels `seen` lies."""
        older = sorted(label for label in seen if label < span.label)
        spans: list[Span] = []
        for stretch, first, end in _stretches_before(self._calendar, span, min(older, default="")):
            has_rows = bisect_left(older, first) < bisect_left(older, end)
            spans += self.partitions_in(stretch) if has_rows else [stretch]
        return tuple(spans)

    def partitions_in(self, stretch: Span) -> tuple[Span, ...]:
        return self._kept(_partitions_in(self._calendar, stretch, self._due.expired))

    @property
    def registered(self) -> frozenset[Span]:
        """The judged partitions that the source lists, with rows or without."""
        if self._calendar.partition is None:
            return frozenset(self.judged)
        if not self._layout.informative:
            return frozenset()
        return frozenset(
            span
            for span in self.judged
            if any(span.contains(piece.span) for piece in self._layout.touching(span))
        )

    def _kept(self, spans: tuple[Span, ...]) -> tuple[Span, ...]:
        left_out = self._accepted.union(span.label for span in self.unflagged)
        return tuple(span for span in spans if span.label not in left_out)


def flagged_early(due: DuePartitions, layout: Layout, at: datetime) -> tuple[Span, ...]:
    """A partition that has begun, and says it is complete, is judged at once, due or not."""
    calendar = due.calendar
    if due.single or not (calendar.partition and calendar.partition.ready_flag):
        return ()
    tail = due.recent[-1]
    pieces = layout.touching(Span(tail.start, max(tail.start, at)))
    spans = {calendar.holding(p.span.start) for p in pieces if tail.contains(p.span)}
    return tuple(sorted(span for span in spans if span and not awaits_flag(layout, span)))


def awaits_flag(layout: Layout, span: Span) -> bool:
    pieces = layout.touching(span)
    placed = [piece for piece in pieces if piece.span != ALL]  # a stray file delays nothing
    return not all(piece.ready for piece in placed or pieces)


@lru_cache(maxsize=256)
def _stretches_before(calendar: Calendar, span: Span, oldest: str) -> list[tuple[Span, str, str]]:
    """Oldest first, each with the labels at its start and its end.

    Their edges stay put as time passes, so that their counts stay cached.
    """
    every, zone = calendar.spec.every, calendar.zone
    end = to_wall(span.start, zone)
    periods = (end - datetime.min) // every.length % _STRETCH or _STRETCH
    stretches: list[tuple[Span, str, str]] = []
    while end.year > _FIRST_YEAR and (
        len(stretches) <= _STRETCHES or "" < oldest < every.label(end)
    ):
        start = every.shift(end, -periods)
        stretch = Span(from_wall(start, zone), from_wall(end, zone))
        stretches.append((stretch, every.label(start), every.label(end)))
        end, periods = start, _STRETCH
    return stretches[::-1]


@lru_cache(maxsize=256)
def _partitions_in(calendar: Calendar, stretch: Span, expired: datetime | None) -> tuple[Span, ...]:
    calendar = replace(calendar, window=None)
    first = calendar.floor(to_wall(stretch.start, calendar.zone))
    walls = (calendar.shift(first, n) for n in range(_STRETCH + 1))
    kept = (wall for wall in walls if wall > (expired or datetime.min) and calendar.expects(wall))
    return tuple(filter(stretch.contains, map(calendar.span, kept)))
