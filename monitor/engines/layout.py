"""What an engine knows about a table without reading its rows."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from hashlib import blake2b
from itertools import accumulate
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from tablewatch.checks.arrival.measures import Load
from tablewatch.checks.evidence import Facts
from tablewatch.checks.measures import Cells, Measure
from tablewatch.checks.periods import ALL, BEGINNING, Span
from tablewatch.checks.schema import Schema
from tablewatch.checks.table import TableKind

if TYPE_CHECKING:
    from tablewatch.monitor.sql.table_sql import Condition


_SALTS: WeakKeyDictionary[Schema, str] = WeakKeyDictionary()
"""A schema outlasts its layouts, which are made anew at each pass."""


def digest(*parts: object) -> str:
    return blake2b(repr(parts).encode(), digest_size=8).hexdigest()


@dataclass(frozen=True, slots=True)
class Piece:
    """Some of a table's rows: a partition, a file, or all of them."""

    span: Span = ALL
    """Where they lie on the table's configured partition column. `ALL` if that is unknown."""
    fingerprint: str | None = None
    """Differs whenever the rows do, and between tables. None if nothing can promise that."""
    rows: int | None = None
    """Only if exact."""
    newest: Mapping[tuple[str, ...], Span] | None = None
    """By time column (`TimeColumn.columns`), what its greatest value stands for, if exact."""
    ready: bool = True
    """False if the table names a ready flag and this piece's partition lacks it."""
    files: Sequence[Any] = ()
    """Whatever the engine needs to read the piece."""
    whole: bool = True
    """False if it may have undated rows, besides those in `span`."""
    written: Sequence[Load] = ()
    """Its rows, by when their files or commits were made, if the source says."""
    history: str | None = None
    """A slower fingerprint, if the partitions before the judged ones are to go by one."""


@dataclass(frozen=True)
class Layout:
    """The pieces hold every row. A span that touches none of them is known to be absent."""

    relation: str
    """The table in SQL."""
    facts: Facts
    pieces: Sequence[Piece] = (Piece(),)
    condition: "Condition | None" = None
    expiry: timedelta | None = None
    size: int | None = None
    """Roughly how many rows there are."""
    kind: TableKind | None = None
    partition: Mapping[str, Any] = field(default_factory=dict)
    """The `partition` setting that matches how the table is stored, if it is partitioned."""
    listing_bytes: int = 0
    """What is billed for listing the pieces again after a change."""
    sliceable: bool = True
    """False if reading the last minutes would be billed as the whole table."""
    always_billed: bool = False
    """Whether nothing tells that the table is unchanged, and so every pass is paid for."""
    cost_warning: str | None = None
    """Why a query may cost more than its estimate."""
    routine: bool = False
    """Whether it is for a turn of the daemon, whose scans a sleeping warehouse may put off."""

    @cached_property
    def fingerprint(self) -> str | None:
        own = self._of_all_pieces
        return digest(own, self.history.fingerprint) if own and self.history else own

    @cached_property
    def history(self) -> "Layout | None":
        """With the fingerprints of the partitions before the judged ones, if those differ."""
        if all(piece.history in (None, piece.fingerprint) for piece in self.pieces):
            return None
        slower = [replace(p, fingerprint=p.history or p.fingerprint) for p in self.pieces]
        return replace(self, pieces=slower)

    @cached_property
    def informative(self) -> bool:
        """Whether `answer` can ever give one."""
        return not self.pieces or any(p.span != ALL or p.rows is not None for p in self.pieces)

    def touching(self, span: Span) -> Sequence[Piece]:
        return self._index.touching(span)

    def pieces_in(self, spans: Sequence[Span]) -> list[Piece]:
        """Each that touches any of `spans`, once."""
        return list({id(piece): piece for span in spans for piece in self.touching(span)}.values())

    def files_in(self, spans: Sequence[Span]) -> list[Any]:
        return [file for piece in self.pieces_in(spans) for file in piece.files]

    def fingerprint_of(self, span: Span) -> str | None:
        """Also changes with the schema, since a retyped column can change a measurement."""
        if not self._index.bounded:
            return self._of_all_pieces
        if span not in self._fingerprints:
            marks = [piece.fingerprint for piece in self.touching(span)]
            self._fingerprints[span] = None if None in marks else digest(marks, self._salt)
        return self._fingerprints[span]

    def answer(self, measure: Measure[Any], span: Span, at: datetime) -> Cells | None:
        """A measurement from metadata alone, where that is exact."""
        pieces = [piece for piece in self.touching(span) if piece.rows != 0]
        if not pieces:
            return measure.empty
        if measure.filters or not all(p.rows and span.contains(p.span) for p in pieces):
            return None
        from tablewatch.monitor.sql.measures.registry import sql_of  # it imports sqlglot

        return sql_of(measure).answer(measure, pieces, at)

    def last_before(self, moment: datetime) -> Span:
        """From the newest piece before `moment` that may have rows, with no end."""
        starts = (p.span.start for p in self.touching(Span(end=moment)) if p.rows != 0)
        return Span(max((start for start in starts if start < moment), default=BEGINNING))

    @cached_property
    def _of_all_pieces(self) -> str | None:
        marks = [(piece.fingerprint, piece.ready) for piece in self.pieces]
        return None if any(mark is None for mark, _ in marks) else digest(marks, self._salt)

    @cached_property
    def _salt(self) -> str:
        if (schema := self.facts.schema) not in _SALTS:
            _SALTS[schema] = digest(schema.fields)
        return _SALTS[schema]

    @cached_property
    def _fingerprints(self) -> dict[Span, str | None]:
        return {}

    @cached_property
    def _index(self) -> "_PieceIndex":
        return _PieceIndex(self.pieces)


class _PieceIndex:
    """Pieces in order of time, so that those near a span are found by bisection."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._anywhere = [piece for piece in pieces if piece.span == ALL]
        self.bounded = sorted((p for p in pieces if p.span != ALL), key=lambda piece: piece.span)
        self._starts = [piece.span.start for piece in self.bounded]
        self._latest_ends = list(accumulate((piece.span.end for piece in self.bounded), max))
        self._found: dict[Span, list[Piece]] = {}

    def touching(self, span: Span) -> Sequence[Piece]:
        if not self.bounded:
            return self._anywhere
        if span not in self._found:  # each stage of a pass asks again
            self._found[span] = self._search(span)
        return self._found[span]

    def _search(self, span: Span) -> list[Piece]:
        last = bisect_left(self._starts, span.end)
        near = self.bounded[bisect_right(self._latest_ends, span.start) : last]
        found = [*self._anywhere, *(piece for piece in near if piece.span.end > span.start)]
        if span.start == BEGINNING:  # where undated rows lie
            found += (piece for piece in self.bounded[last:] if not piece.whole)
        return found
