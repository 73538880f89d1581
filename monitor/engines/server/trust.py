"""Turns a server's change signals, which may lag or lie, into fingerprints.

A piece of a table keeps its fingerprint for as long as what was read under it may be believed. The
fingerprint is random, and is noted with what the signal said when it was given out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from secrets import token_hex
from typing import NamedTuple

from tablewatch.checks.periods import ALL, Span, from_millis, to_millis
from tablewatch.monitor.engines.layout import Layout, Piece, digest
from tablewatch.monitor.engines.source import EngineState

LARGE_ROWS = 100_000
"""From this size on, a table's old partitions are read at a slower pace than the judged ones."""
HUGE_ROWS = 10_000_000
"""From this size on, even the judged partitions are too much to read at every turn."""

# How long what was read of a table is believed.
_WHILE_WRITTEN = timedelta(hours=1)
"""In the daemon, of a table that is costly to read, while it changes at every turn."""
_OF_HISTORY = timedelta(hours=6)
"""Of a large table's old partitions, after a change. In a command, only if rows were added."""
_WHILE_LAGGING = timedelta(hours=1)
"""In the daemon, while a signal that may lag stands still. A costly table gets `_OF_HISTORY`."""
_WHILE_STILL = timedelta(days=1)
"""While a signal that does not lag stands still."""


class Signal(NamedTuple):
    """What a server says of some of a table's rows. Values are compared by their `repr`."""

    value: object
    """Differs when the rows do. None if nothing tells."""
    span: Span = ALL
    """Where the rows lie on the table's configured partition column."""
    removals: object = None
    """Stands still while rows are only added. None if any change may have taken some away."""


@dataclass(frozen=True)
class Survey:
    """What a server says of one table, before its rows are read."""

    layout: Layout
    """Its pieces come from `signals`. With no `size`, the table counts as huge."""
    signals: Mapping[str, Signal]
    """By a lasting name for each piece."""
    commits: object = None
    """Differs after any commit on the server, so it can prove that nothing changed."""
    lagging: bool = False
    """Whether a commit may have been made that the signals do not show yet."""
    prunes: bool = False
    """Whether an index or the table's storage lets some partitions be read without the rest."""
    recounts: bool = True
    """Whether the pass judges the old partitions too, which `wait` does not."""

    @property
    def is_large(self) -> bool:
        return self.layout.size is None or self.layout.size >= LARGE_ROWS

    @property
    def is_costly(self) -> bool:
        is_huge = self.layout.size is None or self.layout.size >= HUGE_ROWS
        return is_huge if self.prunes else self.is_large


class _Stamp(NamedTuple):
    """A fingerprint, and the circumstances in which it was given out."""

    fingerprint: str
    millis: int
    signal: str | None
    commits: str | None = None

    def age(self, at: datetime) -> timedelta:
        return abs(at - from_millis(self.millis))


class _Note(NamedTuple):
    """What is kept of a piece between passes."""

    judged: _Stamp
    history: _Stamp
    last_signal: str | None


@dataclass(frozen=True)
class Trust:
    """One pass's decisions on which pieces are to be read again."""

    at: datetime
    routine: bool
    """Whether it is a turn of the daemon. Any other pass sees each commit that came before it."""

    def layouts(self, surveys: Mapping[str, Survey], state: EngineState) -> dict[str, Layout]:
        before = state.get([_key(name) for name in surveys])
        layouts, changes = {}, {}
        for name, survey in surveys.items():
            stored = {
                piece: _Note(_Stamp(*judged), _Stamp(*history), last_signal)
                for piece, (judged, history, last_signal) in before.get(_key(name), {}).items()
            }
            noted = {
                piece: self._note(stored.get(piece), signal, survey)
                for piece, signal in sorted(survey.signals.items())
            }
            if noted != stored:
                changes[_key(name)] = noted
            pieces = [
                Piece(survey.signals[piece].span, judged.fingerprint, history=history.fingerprint)
                for piece, (judged, history, _) in noted.items()
            ]
            layouts[name] = replace(survey.layout, pieces=pieces, sliceable=survey.prunes)
        if changes:
            state.put(changes)
        return layouts

    def _note(self, last: _Note | None, signal: Signal, survey: Survey) -> _Note:
        commits = None if survey.commits is None else digest(survey.commits)
        reading = commits if signal.value is None else digest(signal.value)
        if last and (
            self._holds(last.judged, reading, commits, survey) or self._waits(last, reading, survey)
        ):
            judged = last.judged
        else:
            judged = _Stamp(token_hex(8), to_millis(self.at), reading, commits)
        removals = None if signal.removals is None else digest(signal.removals)
        if last and self._keeps_history(last.history, judged, removals, survey):
            return _Note(judged, last.history, reading)
        return _Note(judged, _Stamp(judged.fingerprint, to_millis(self.at), removals), reading)

    def _holds(
        self, stamp: _Stamp, reading: str | None, commits: str | None, survey: Survey
    ) -> bool:
        """Whether the piece is believed to be unchanged."""
        if reading is None or reading != stamp.signal:
            return False
        if commits is not None and commits == stamp.commits:
            return True
        if not survey.lagging:
            return stamp.age(self.at) < _WHILE_STILL
        bound = _OF_HISTORY if survey.is_costly else _WHILE_LAGGING
        return self.routine and stamp.age(self.at) < bound

    def _waits(self, last: _Note, reading: str | None, survey: Survey) -> bool:
        """Whether a change is left unread until the writing stops, or it has waited long enough."""
        is_being_written = reading is None or reading != last.last_signal
        is_recent = last.judged.age(self.at) < _WHILE_WRITTEN
        return self.routine and survey.is_costly and is_being_written and is_recent

    def _keeps_history(
        self, stamp: _Stamp, judged: _Stamp, removals: str | None, survey: Survey
    ) -> bool:
        """Whether the old partitions are left unread. A command needs proof that none shrank."""
        if stamp.fingerprint == judged.fingerprint:
            return True
        if not survey.is_large or stamp.age(self.at) >= _OF_HISTORY:
            return False
        only_grew = removals is not None and removals == stamp.signal and not survey.lagging
        return self.routine or only_grew or not survey.recounts


def _key(table: str) -> str:
    return f"signals {table}"
